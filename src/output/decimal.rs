//! The numbers of the token table.
//!
//! A table has millions of rows of short numbers. So eight digits are worked out at once, in the bytes
//! of one integer, and are copied with a fixed size. A library would loop over the digits, and call
//! `memcpy` for each number.
//!
//! A p-value also takes 41 ns with lexical-write-float and 161 ns with `core::fmt`, several times as
//! long as here. And lexical rounds twice: it prints 1.2345675e-5 as 1.234568e-5, where C's `printf`
//! and `core::fmt` have 1.234567e-5.

use std::hint::select_unpredictable;

use super::snippet::Text;

/// The numbers below this have at most eight digits.
const HUNDRED_MILLION: u64 = 100_000_000;
/// Turns eight digits into their ASCII characters.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The digits of a number below [`HUNDRED_MILLION`], one in each byte, with the first in the lowest.
///
/// The number is split into two of four digits, four of two, and eight of one. Each step divides all
/// the parts at once, by a multiplication and a shift that are exact for parts so small.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (twos - 10 * tens) << 8
}

#[inline(always)]
pub fn integer(value: u64, out: &mut impl Text) {
    if value < HUNDRED_MILLION {
        return short_integer(value as u32, out);
    }
    match value / HUNDRED_MILLION {
        high @ ..HUNDRED_MILLION => short_integer(high as u32, out),
        high => out.add_slice(high.to_string().as_bytes()),
    }
    let low = eight_digits((value % HUNDRED_MILLION) as u32);
    out.add(&(low | ZEROS).to_le_bytes());
}

/// A number below [`HUNDRED_MILLION`].
#[inline(always)]
fn short_integer(value: u32, out: &mut impl Text) {
    // Counting apart from the digits tells sooner where the next field begins.
    let length = value.checked_ilog10().unwrap_or(0) as usize + 1;
    let text = (eight_digits(value) | ZEROS) >> (8 * (8 - length));
    out.add_first(&text.to_le_bytes(), length);
}

/// Hundredths, with two decimals.
#[inline(always)]
pub fn score(hundredths: i32, out: &mut impl Text) {
    out.add_first(b"-", usize::from(hundredths < 0));
    let magnitude = hundredths.unsigned_abs();
    let whole = magnitude / 100;
    if whole < 100 {
        let skipped = usize::from(whole < 10);
        let text = u16::from_le_bytes(two_digits(whole)) >> (8 * skipped);
        out.add_first(&text.to_le_bytes(), 2 - skipped);
    } else {
        integer(whole.into(), out);
    }
    let [tenths, hundredths] = two_digits(magnitude % 100);
    out.add(&[b'.', tenths, hundredths]);
}

/// The characters of a number below 100.
#[inline(always)]
fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// A p-value with seven significant digits, as C's `%.6e` gives them.
#[derive(Clone, Copy)]
pub enum PValue {
    Spelled([u8; 12]),
    /// A rare value that needs the exact method.
    Hard(f64),
}

impl PValue {
    #[inline(always)]
    pub fn new(p: f64) -> Self {
        Self::spell(p, seven_digits(p))
    }

    /// Each p-value is one long chain of steps. Short loops that do nothing else overlap the chains
    /// of several, so this is much faster than making each while its line is written.
    pub fn all(p_values: &[f64]) -> Vec<Self> {
        let mut all = Vec::with_capacity(p_values.len());
        let mut rounded = [None; 256];
        for some in p_values.chunks(rounded.len()) {
            rounded.iter_mut().zip(some).for_each(|(rounded, &p)| *rounded = seven_digits(p));
            all.extend(some.iter().zip(&rounded).map(|(&p, &rounded)| Self::spell(p, rounded)));
        }
        all
    }

    #[inline(always)]
    fn spell(p: f64, rounded: Option<(u32, i32)>) -> Self {
        let Some((digits, exponent)) = rounded else { return Self::Hard(p) };
        // The lowest byte is a leading zero. The first digit moves there, and makes room for the point.
        let digits = eight_digits(digits) | ZEROS;
        let first_digit = u64::from((digits >> 8) as u8);
        let mantissa = first_digit | u64::from(b'.') << 8 | digits >> 16 << 16;
        let sign = if exponent < 0 { b'-' } else { b'+' };
        let [tens, ones] = two_digits(exponent.unsigned_abs());
        let mut text = [0; 12];
        text[..8].copy_from_slice(&mantissa.to_le_bytes());
        text[8..].copy_from_slice(&[b'e', sign, tens, ones]);
        Self::Spelled(text)
    }

    #[inline(always)]
    pub fn write(&self, out: &mut impl Text) {
        match self {
            Self::Spelled(text) => out.add(text),
            Self::Hard(p) => out.add_slice(p_value_text(*p).as_bytes()),
        }
    }
}

/// The seven leading digits of `p`, rounded, and its decimal exponent, which has at most two digits.
/// Scaling is not exact, so there are none for a value near a tie or a power of ten.
#[inline(always)]
fn seven_digits(p: f64) -> Option<(u32, i32)> {
    const POWERS_OF_TEN: [f64; 100] = {
        let mut powers = [1.0; 100];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = 10.0 * powers[exponent - 1];
            exponent += 1;
        }
        powers
    };
    let estimate = estimate_decimal_exponent(p);
    let scaled = |exponent: i32| Some(p * POWERS_OF_TEN.get((6 - exponent) as usize)?);
    let exponent = select_unpredictable(scaled(estimate)? >= 1e7, estimate + 1, estimate);
    let scaled = scaled(exponent)?;
    // This sum has no bits left for a fraction, so its lowest bits are the nearest integer.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let sum = scaled + ROUNDER;
    let digits = sum.to_bits() as u32;
    let is_near_tie = (scaled - (sum - ROUNDER)).abs() >= 0.4999;
    let is_near_power = !(1_000_001..9_999_999).contains(&digits);
    (!is_near_tie && !is_near_power).then_some((digits, exponent))
}

/// The decimal exponent of a positive number, or one below it: the binary exponent times log10(2),
/// rounded down.
fn estimate_decimal_exponent(value: f64) -> i32 {
    const MANTISSA_BITS: u32 = 52;
    const EXPONENT_BIAS: i32 = 1023;
    // log10(2) as a fraction, which spares the conversions to a float and back.
    const NUMERATOR: i32 = 78_913;
    const DENOMINATOR: i32 = 1 << 18;
    let binary_exponent = (value.to_bits() >> MANTISSA_BITS) as i32 - EXPONENT_BIAS;
    (binary_exponent * NUMERATOR).div_euclid(DENOMINATOR)
}

/// The text of a [`PValue`], by the standard library's exact and slower method.
pub fn p_value_text(p: f64) -> String {
    let text = format!("{p:.6e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    format!("{mantissa}e{exponent:+03}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    fn text<T>(write: fn(T, &mut Vec<u8>), value: T) -> String {
        let mut out = Vec::new();
        write(value, &mut out);
        String::from_utf8(out).unwrap()
    }

    fn p_value(p: f64, out: &mut Vec<u8>) {
        PValue::new(p).write(out);
    }

    #[test]
    fn numbers_read_as_printf_writes_them() {
        assert_eq!(
            [1600, -258, -5, 0].map(|s| text(score, s)),
            ["16.00", "-2.58", "-0.05", "0.00"]
        );
        assert_eq!(
            [0.25f64.powi(8), 1.0, 9.999_999_6e-5, 1.5e-200].map(|p| text(p_value, p)),
            ["1.525879e-05", "1.000000e+00", "1.000000e-04", "1.500000e-200"]
        );
    }

    #[test]
    fn integers_and_scores_equal_those_of_the_standard_library() {
        let mut random = SplitMix64::new(2);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        let any = (0..20_000).map(|_| random.next() >> random.below(64));
        for value in edges.chain(any) {
            assert_eq!(text(integer, value), value.to_string());
            let hundredths = value as i32;
            assert_eq!(text(score, hundredths), format!("{:.2}", f64::from(hundredths) / 100.0));
        }
    }

    #[test]
    fn the_fast_p_values_equal_the_exact_ones() {
        let mut random = SplitMix64::new(3);
        for _ in 0..50_000 {
            let any = f64::from_bits(random.next() % 1f64.to_bits() + 1);
            let tie = (random.below(9_000_000) as f64 + 1_000_000.5)
                * 10f64.powi(-7 - random.below(40) as i32);
            let usual = 0.5f64.powf(random.below(1 << 30) as f64 / f64::from(1 << 22));
            for p in [any, tie, usual] {
                assert_eq!(text(p_value, p), p_value_text(p));
            }
        }
    }
}
