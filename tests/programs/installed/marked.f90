! SPDX-License-Identifier: GPL-2.0-only
program marked
  use hprof
  call hprof_region_begin("own")
  call hprof_region_end("own")
end program
