//! Choosing the instruction set at run time.

/// Runs `work` compiled for the best instruction set that this processor has.
///
/// Only code that is inlined benefits, so the closure and whatever it calls need `#[inline(always)]`.
/// [`vectorized!`](crate::vectorized!) adds the attribute.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Evaluates an expression compiled for the best instruction set that this processor has.
///
/// ```
/// let mut values = [1.0_f32, 4.0, 9.0];
/// forage_math::vectorized!(values.iter_mut().for_each(|value| *value = value.sqrt()));
/// assert_eq!(values, [1.0, 2.0, 3.0]);
/// ```
#[macro_export]
macro_rules! vectorized {
    ($work:expr) => {
        $crate::vectorized(
            #[inline(always)]
            || $work,
        )
    };
}
