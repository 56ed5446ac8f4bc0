// SPDX-License-Identifier: GPL-2.0-only

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** An element's inner width in pixels, as it changes; 0 before the first layout. */
export function useWidth(element: RefObject<HTMLElement>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => { setWidth(element.current?.clientWidth ?? 0); };
    const observer = new ResizeObserver(measure);
    if (element.current) observer.observe(element.current);
    measure();
    return () => { observer.disconnect(); };
  }, [element]);
  return width;
}
