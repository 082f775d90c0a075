//! The numbers of the token table. `format!` would take longer than the scan.

pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Hundredths, with two decimals.
pub fn score(hundredths: i32, out: &mut Vec<u8>) {
    if hundredths < 0 {
        out.push(b'-');
    }
    let size = hundredths.unsigned_abs();
    integer(size / 100, out);
    out.extend([b'.', b'0' + (size / 10 % 10) as u8, b'0' + (size % 10) as u8]);
}

/// Seven significant digits, as C's `%.6e` gives them.
pub fn p_value(p: f64, out: &mut Vec<u8>) {
    // The binary exponent times log10(2), rounded down, is the decimal exponent or one below it.
    let mut exponent = (((p.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
    let mut scaled = p * 10f64.powi(6 - exponent);
    if scaled >= 1e7 {
        (exponent, scaled) = (exponent + 1, scaled / 10.0);
    }
    let digits = (scaled + 0.5) as u32;
    // Scaling is not exact, so a value near a tie or a power of ten is left to the exact formatter.
    if (1_000_001..9_999_999).contains(&digits) && (scaled - f64::from(digits)).abs() < 0.4999 {
        let first = out.len();
        out.push(0);
        integer(digits, out);
        (out[first], out[first + 1]) = (out[first + 1], b'.');
        out.extend(if exponent < 0 { b"e-" } else { b"e+" });
        if exponent.abs() < 10 {
            out.push(b'0');
        }
        return integer(exponent.abs(), out);
    }
    out.extend(p_value_text(p).bytes());
}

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
