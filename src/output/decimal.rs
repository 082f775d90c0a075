//! The numbers of the token table.
//!
//! itoa prints the integers. A p-value takes 19 ns here, 41 ns with lexical-write-float and 161 ns with
//! `core::fmt`. lexical also rounds twice: it prints 1.2345675e-5 as 1.234568e-5, where C's `printf`
//! and `core::fmt` have 1.234567e-5.

pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Hundredths, with two decimals.
pub fn score(hundredths: i32, out: &mut Vec<u8>) {
    if hundredths < 0 {
        out.push(b'-');
    }
    let magnitude = hundredths.unsigned_abs();
    integer(magnitude / 100, out);
    out.extend([b'.', last_digit(magnitude / 10), last_digit(magnitude)]);
}

fn last_digit(value: u32) -> u8 {
    b'0' + (value % 10) as u8
}

/// Seven significant digits, as C's `%.6e` gives them.
pub fn p_value(p: f64, out: &mut Vec<u8>) {
    let Some((digits, exponent)) = seven_digits(p) else {
        return out.extend(p_value_text(p).bytes());
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits).as_bytes();
    out.extend([digits[0], b'.']);
    out.extend_from_slice(&digits[1..]);
    out.extend(if exponent < 0 { b"e-" } else { b"e+" });
    if exponent.abs() < 10 {
        out.push(b'0');
    }
    integer(exponent.abs(), out);
}

/// The seven leading digits of `p`, rounded, and its decimal exponent. Scaling is not exact, so there
/// are none for a value near a tie or a power of ten.
fn seven_digits(p: f64) -> Option<(u32, i32)> {
    let mut exponent = estimate_decimal_exponent(p);
    let mut scaled = p * 10f64.powi(6 - exponent);
    if scaled >= 1e7 {
        exponent += 1;
        scaled /= 10.0;
    }
    let digits = (scaled + 0.5) as u32;
    let is_near_tie = (scaled - f64::from(digits)).abs() >= 0.4999;
    let is_near_power = !(1_000_001..9_999_999).contains(&digits);
    (!is_near_tie && !is_near_power).then_some((digits, exponent))
}

/// The decimal exponent of a positive number, or one below it: the binary exponent times log10(2),
/// rounded down.
fn estimate_decimal_exponent(value: f64) -> i32 {
    const MANTISSA_BITS: u32 = 52;
    const EXPONENT_BIAS: i32 = 1023;
    /// log10(2) as a fraction, which spares the conversions to a float and back.
    const LOG10_2: (i32, i32) = (78_913, 1 << 18);
    let binary_exponent = (value.to_bits() >> MANTISSA_BITS) as i32 - EXPONENT_BIAS;
    (binary_exponent * LOG10_2.0).div_euclid(LOG10_2.1)
}

/// The text that `p_value` writes, by the standard library's exact and slower method.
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
    fn the_fast_p_values_equal_the_exact_ones() {
        let mut random = SplitMix64::new(3);
        for _ in 0..50_000 {
            let any = f64::from_bits(random.next() % 1f64.to_bits() + 1);
            let tie = (random.below(9_000_000) as f64 + 1_000_000.5)
                * 10f64.powi(-7 - random.below(40) as i32);
            for p in [any, tie] {
                assert_eq!(text(p_value, p), p_value_text(p));
            }
        }
    }
}
