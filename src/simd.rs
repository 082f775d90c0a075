//! Help for plain loops: wider vectors where the processor has them, and prefetching.
#![allow(unsafe_code)]

pub const CACHE_LINE: usize = 64;

/// Runs a closure, compiled for AVX2 if the processor has that. Only what is inlined into it gains.
macro_rules! vectorised {
    ($work:expr) => {
        $crate::simd::with_best_vectors(
            #[inline(always)]
            $work,
        )
    };
}
pub(crate) use vectorised;

#[inline(always)]
pub fn with_best_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has these features.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(target_arch = "x86_64")]
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// Asks for `items[index]` to be brought into cache. The index may be out of range.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    prefetch_at(items.as_ptr().wrapping_add(index).cast());
}

#[inline(always)]
fn prefetch_at(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of the target, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Returns `value`, but hides from the compiler where it came from. That stops it from merging the
/// loads of several such values into a gather instruction, which is slow on many processors.
#[inline(always)]
#[allow(unused_mut)]
pub fn opaque(mut value: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the assembly is only a comment, so nothing is executed.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// As [`opaque`], for a reference. In a loop, the compiler then reads at fixed distances from this one
/// address, where it might otherwise advance an address for each read.
#[inline(always)]
#[allow(unused_mut)]
pub fn opaque_reference<T>(reference: &T) -> &T {
    let mut pointer: *const T = reference;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the assembly is only a comment, so nothing is executed.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags));
    }
    // SAFETY: the pointer is still the reference that was given.
    unsafe { &*pointer }
}

/// [`prefetch`] for an item of several cache lines.
#[inline(always)]
pub fn prefetch_whole<T>(items: &[T], index: usize) {
    let first = items.as_ptr().wrapping_add(index).cast::<u8>();
    (0..size_of::<T>())
        .step_by(CACHE_LINE)
        .for_each(|offset| prefetch_at(first.wrapping_add(offset)));
}
