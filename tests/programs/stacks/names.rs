// SPDX-License-Identifier: GPL-2.0-only
//! A generic method in a module.
mod engine {
    pub struct Wheel<T>(pub T);

    impl<T: Copy> Wheel<T> {
        #[inline(never)]
        pub fn turn(&self, steps: u64) {
            for _ in 0..steps {
                unsafe { std::ptr::read_volatile(&self.0) };
            }
        }
    }
}

fn main() {
    let wheel = engine::Wheel(1u32);
    wheel.turn(400_000_000);
    std::process::exit(wheel.0 as i32 - 1);
}
