//! Exact arithmetic on decimals. An operation is tried on machine words, then on 128-bit integers,
//! and last on big ones.

use num_bigint::BigInt;
use num_integer::Integer;

use super::number::{Digits, Number};

/// No operand or result is longer when written out, so that one operation takes microseconds.
pub const MAX_DIGITS: usize = 1000;
/// The significant digits of a quotient.
const QUOTIENT_DIGITS: i64 = 18;

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// Rounds half to even.
    Divide,
    /// Drops the quotient's fraction.
    DivideWhole,
    /// With the sign of the first.
    Remainder,
    /// The greatest multiple of the second, which is positive, that is not above the first.
    RoundDown,
    /// The least that is not below it.
    RoundUp,
    /// To as many decimals as the second says, and half away from zero.
    Round,
}

/// A mantissa, and how many of its digits follow the point.
pub type Small = (i64, u8);

/// A number has more than [`MAX_DIGITS`].
#[derive(Debug, PartialEq, Eq)]
pub struct TooLong;

impl Arithmetic {
    /// The result for two small numbers, if it is small too and quickly had.
    #[inline(always)]
    pub fn on_small(self, (a, a_scale): Small, (b, b_scale): Small) -> Option<Small> {
        let scale = a_scale.max(b_scale);
        let aligned = || match a_scale == b_scale {
            true => Some((a, b)),
            false => a
                .checked_mul(power(scale - a_scale)?)
                .zip(b.checked_mul(power(scale - b_scale)?)),
        };
        let down = |a: i64, b| a.checked_sub(a.checked_rem_euclid(b)?);
        let digits = match self {
            Self::Multiply => {
                let scale = Some(a_scale + b_scale).filter(|&it| it <= Number::MAX_SCALE);
                return a.checked_mul(b).zip(scale);
            }
            Self::Divide => return small_quotient((a, a_scale), (b, b_scale)),
            Self::Round => {
                let decimals = u8::try_from(b).ok().filter(|_| b_scale == 0)?.min(a_scale);
                let unit = power(a_scale - decimals)?;
                return Some((a.checked_add(unit / 2 * a.signum())? / unit, decimals));
            }
            Self::Add => aligned().and_then(|(a, b)| a.checked_add(b)),
            Self::Subtract => aligned().and_then(|(a, b)| a.checked_sub(b)),
            Self::DivideWhole => a.checked_div(b).filter(|_| scale == 0),
            Self::Remainder => aligned().and_then(|(a, b)| a.checked_rem(b)),
            Self::RoundDown => aligned().and_then(|(a, b)| down(a, b)),
            Self::RoundUp => aligned().and_then(|(a, b)| down(a.checked_neg()?, b)?.checked_neg()),
        };
        Some((digits?, scale))
    }

    /// The result, which is `None` for a zero divisor. `text` holds its digits if they are many.
    pub fn apply<'t>(
        self,
        a: Number<'_>,
        b: Number<'_>,
        text: &'t mut Vec<u8>,
    ) -> Result<Option<Number<'t>>, TooLong> {
        let divides = matches!(self, Self::Divide | Self::DivideWhole | Self::Remainder);
        if divides && b == Number::from(0) {
            return Ok(None);
        }
        if let Some(result) = self.on::<i128>(a, b) {
            return result.number(text).map(Some);
        }
        self.on::<BigInt>(a, b)
            .ok_or(TooLong)?
            .number(text)
            .map(Some)
    }

    /// `None` if `T` is too narrow.
    #[inline]
    fn on<T: Whole>(self, a: Number<'_>, b: Number<'_>) -> Option<Decimal<T>> {
        let (a, b) = (Decimal::<T>::of(a)?, Decimal::<T>::of(b)?);
        match self {
            Self::Multiply => return Decimal::new(a.digits.times(&b.digits)?, a.scale + b.scale),
            Self::Divide => return a.over(b),
            Self::Round => return a.rounded(b),
            _ => {}
        }
        let scale = a.scale.max(b.scale);
        let (a, b) = (a.at_scale(scale)?, b.at_scale(scale)?);
        let digits = match self {
            Self::Add => a.plus(&b)?,
            Self::Subtract => a.plus(&b.negated()?)?,
            Self::DivideWhole => return Decimal::new(a / b, 0),
            Self::Remainder => a % b,
            Self::RoundDown => a.div_floor(&b).times(&b)?,
            _ => Integer::div_ceil(&a, &b).times(&b)?,
        };
        Decimal::new(digits, scale)
    }
}

#[inline(always)]
fn power(digits: u8) -> Option<i64> {
    (*POWERS.get(usize::from(digits))?).try_into().ok()
}

/// What [`Decimal::over`] gives, with one division of 128 bits by 64 and no checks on the way.
#[inline]
fn small_quotient((a, a_scale): Small, (b, b_scale): Small) -> Option<Small> {
    let (x, y) = (u128::from(a.unsigned_abs()), u128::from(b.unsigned_abs()));
    let (x_log, y_log) = (
        (x as u64).checked_ilog10().unwrap_or(0),
        (y as u64).checked_ilog10()?,
    );
    let ten_to = |digits: u32| POWERS[digits as usize] as u128;
    let (digits, shift) = if y == ten_to(y_log) && i64::from(x_log) < QUOTIENT_DIGITS {
        (x, y_log)
    } else {
        let starts_lower = x * ten_to(y_log) < y * ten_to(x_log);
        let shift =
            (y_log + QUOTIENT_DIGITS as u32 - 1 + u32::from(starts_lower)).checked_sub(x_log)?;
        let shifted = x * ten_to(shift);
        let digits = shifted / y;
        let twice_left = 2 * (shifted - digits * y);
        (digits + u128::from(twice_left + digits % 2 > y), shift)
    };
    let scale = (a_scale + shift as u8).checked_sub(b_scale);
    let scale = scale.filter(|&it| it <= Number::MAX_SCALE)?;
    Some(without_zeros((
        digits as i64 * a.signum() * b.signum(),
        scale,
    )))
}

/// Whole numbers have quick paths wherever they go next.
#[inline]
fn without_zeros((mut mantissa, mut scale): Small) -> Small {
    if mantissa % 10 == 0 {
        for (zeros, power) in [(8, 100_000_000), (2, 100), (1, 10)] {
            while scale >= zeros && mantissa % power == 0 {
                (mantissa, scale) = (mantissa / power, scale - zeros);
            }
        }
    }
    (mantissa, scale)
}

impl<'a> Number<'a> {
    /// `digits` × 10^-`scale`. `text` holds its digits if they are many.
    pub(super) fn of_decimal(digits: i128, scale: u8, text: &'a mut Vec<u8>) -> Self {
        let scale = scale.into();
        let number = Decimal { digits, scale }.number(text);
        number.expect("far fewer digits than the most")
    }
}

/// `digits` × 10^-`scale`.
struct Decimal<T> {
    digits: T,
    scale: i64,
}

impl<T: Whole> Decimal<T> {
    #[inline]
    fn new(digits: T, scale: i64) -> Option<Self> {
        Some(Self { digits, scale })
    }

    #[inline]
    fn of(number: Number<'_>) -> Option<Self> {
        let text = match number {
            Number::Small { mantissa, scale } => return Self::new(mantissa.into(), scale.into()),
            Number::Long(text) => Digits::split(text)?,
        };
        let (digits, len, point) = text.significant();
        let (mut digits, scale) = (T::read(digits, len)?, len as i64 - point);
        if text.negative {
            digits = digits.negated()?;
        }
        let written = (len as i64).max(point).max(scale);
        Self::new(digits, if len == 0 { 0 } else { scale })
            .filter(|_| len == 0 || written <= MAX_DIGITS as i64)
    }

    /// The digits for a `scale` that is not less than its own.
    #[inline]
    fn at_scale(self, scale: i64) -> Option<T> {
        self.digits.shifted(scale - self.scale)
    }

    fn over(self, divisor: Self) -> Option<Self> {
        let is_negative = (self.digits < T::zero()) != (divisor.digits < T::zero());
        let (a, b) = (self.digits.magnitude()?, divisor.digits.magnitude()?);
        let aligned = |shift: i64| {
            let (a, b) = (a.clone(), b.clone());
            Some((a.shifted(shift.max(0))?, b.shifted((-shift).max(0))?))
        };
        let level = b.len() - a.len();
        let starts_lower = aligned(level).map(|(a, b)| a < b)?;
        let shift = level + QUOTIENT_DIGITS - 1 + i64::from(starts_lower);
        let (a, b) = aligned(shift)?;
        let mut digits = a.clone() / b.clone();
        let below = a - digits.times(&b)?;
        let above = b - below.clone();
        if below > above || below == above && digits.is_odd() {
            digits = digits + T::one();
        }
        if is_negative {
            digits = digits.negated()?;
        }
        Self::new(digits, self.scale - divisor.scale + shift)
    }

    fn rounded(self, decimals: Self) -> Option<Self> {
        let whole = match decimals.scale {
            ..=0 => decimals.at_scale(0)?,
            scale => decimals.digits / T::one().shifted(scale)?,
        };
        let far = 2 * MAX_DIGITS as i64;
        let scale = whole.clamp((-far).into(), far.into()).small()?;
        if scale >= self.scale {
            return Some(self);
        }
        let unit = T::one().shifted(self.scale - scale)?;
        let half = unit.clone() / if self.digits < T::zero() { -2 } else { 2 }.into();
        Self::new(self.digits.plus(&half)? / unit, scale)
    }

    #[inline]
    fn number(self, text: &mut Vec<u8>) -> Result<Number<'_>, TooLong> {
        if let (Some(mantissa), Ok(scale @ ..=Number::MAX_SCALE)) =
            (self.digits.small(), u8::try_from(self.scale))
        {
            let (mantissa, scale) = without_zeros((mantissa, scale));
            return Ok(Number::Small { mantissa, scale });
        }
        text.clear();
        self.digits.with_text(|all| {
            let integer = all.strip_prefix('-').unwrap_or(all).as_bytes();
            let digits = Digits {
                negative: integer.len() < all.len(),
                integer,
                fraction: &[],
                exponent: -self.scale,
            };
            digits.write(text);
        });
        let len = text.iter().filter(|it| it.is_ascii_digit()).count();
        (Number::parse(text).filter(|_| len <= MAX_DIGITS)).ok_or(TooLong)
    }
}

/// An integer whose operations say if they overflow.
trait Whole: Integer + Clone + From<i64> {
    fn read(digits: impl Iterator<Item = u8>, len: usize) -> Option<Self>;
    fn plus(&self, other: &Self) -> Option<Self>;
    fn times(&self, other: &Self) -> Option<Self>;
    /// Times 10^`digits`.
    fn shifted(self, digits: i64) -> Option<Self>;
    /// How many digits it has, if it is not negative.
    fn len(&self) -> i64;
    fn small(&self) -> Option<i64>;
    fn with_text(&self, take: impl FnOnce(&str));

    #[inline]
    fn negated(&self) -> Option<Self> {
        self.times(&Self::from(-1))
    }

    #[inline]
    fn magnitude(self) -> Option<Self> {
        if self < Self::zero() {
            self.negated()
        } else {
            Some(self)
        }
    }
}

const POWERS: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

impl Whole for i128 {
    #[inline]
    fn read(digits: impl Iterator<Item = u8>, len: usize) -> Option<Self> {
        (len < POWERS.len()).then(|| digits.fold(0, |n, digit| 10 * n + Self::from(digit - b'0')))
    }

    #[inline]
    fn plus(&self, other: &Self) -> Option<Self> {
        self.checked_add(*other)
    }

    #[inline]
    fn times(&self, other: &Self) -> Option<Self> {
        match (self.small(), other.small()) {
            (Some(a), Some(b)) => Some(Self::from(a) * Self::from(b)),
            _ => self.checked_mul(*other),
        }
    }

    #[inline]
    fn shifted(self, digits: i64) -> Option<Self> {
        self.times(POWERS.get(digits as usize)?)
    }

    #[inline]
    fn len(&self) -> i64 {
        let log = self
            .small()
            .map_or_else(|| self.checked_ilog10(), i64::checked_ilog10);
        i64::from(log.unwrap_or(0)) + 1
    }

    #[inline]
    fn small(&self) -> Option<i64> {
        i64::try_from(*self).ok()
    }

    fn with_text(&self, take: impl FnOnce(&str)) {
        take(itoa::Buffer::new().format(*self));
    }
}

impl Whole for BigInt {
    fn read(digits: impl Iterator<Item = u8>, len: usize) -> Option<Self> {
        let text = (len <= MAX_DIGITS).then(|| [b'0'].into_iter().chain(digits))?;
        Self::parse_bytes(&text.collect::<Vec<_>>(), 10)
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        Some(self + other)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        Some(self * other)
    }

    fn shifted(self, digits: i64) -> Option<Self> {
        Some(self * Self::from(10).pow(digits.try_into().ok()?))
    }

    fn len(&self) -> i64 {
        self.to_string().len() as i64
    }

    fn small(&self) -> Option<i64> {
        self.try_into().ok()
    }

    fn with_text(&self, take: impl FnOnce(&str)) {
        take(&self.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::Arithmetic::*;
    use super::*;

    fn result(operation: Arithmetic, a: &str, b: &str) -> Result<Option<String>, TooLong> {
        let [a, b] = [a, b].map(|it| Number::parse(it.as_bytes()).unwrap());
        Ok((operation.apply(a, b, &mut Vec::new())?).map(|it| it.to_string()))
    }

    #[test]
    fn results_are_exact_or_rounded_as_stated() {
        let cases = [
            (Add, "0.1 0.2 0.3"),
            (Add, "9223372036854775807 1 9223372036854775808"),
            (Subtract, "1e40 1 9999999999999999999999999999999999999999"),
            (Multiply, "-1.5 1e20 -150000000000000000000"),
            (Divide, "2 3 0.666666666666666667"),
            (Divide, "-10 4 -2.5"),
            (Divide, "0 7 0"),
            (Divide, "1000000000000000005 1 1000000000000000000"),
            (Divide, "1000000000000000015 1 1000000000000000020"),
            (Divide, "1e60 3e59 3.33333333333333333"),
            (DivideWhole, "-7 2 -3"),
            (Remainder, "-7.5 2 -1.5"),
            (RoundDown, "-1 100 -100"),
            (RoundDown, "0.39 0.1 0.3"),
            (RoundUp, "-1.5 1 -1"),
            (Round, "2.5 0 3"),
            (Round, "-2.345 2 -2.35"),
            (Round, "1250 -2 1300"),
            (Round, "1.5 1e30 1.5"),
            (Round, "1.5 -1e30 0"),
        ];
        for (operation, case) in cases {
            let [a, b, want] = case.split(' ').collect::<Vec<_>>().try_into().unwrap();
            assert_eq!(result(operation, a, b), Ok(Some(want.into())), "{case}");
        }
        assert_eq!(result(Remainder, "1", "0.0"), Ok(None));
        assert_eq!(result(Multiply, "1e600", "1e600"), Err(TooLong));
        assert_eq!(result(Add, "1e9999", "1"), Err(TooLong));
    }

    #[test]
    fn the_three_widths_agree() {
        let mut rng = fastrand::Rng::with_seed(14);
        let all = [Add, Subtract, Multiply, Divide, DivideWhole, Remainder];
        for operation in all.into_iter().chain([RoundDown, RoundUp, Round]) {
            for _ in 0..500 {
                let mut draw = || (rng.i64(..) >> rng.u8(..64), rng.u8(..2) * rng.u8(..20));
                let (a, mut b) = (draw(), draw());
                b.0 = match all.contains(&operation) {
                    true => rng.choice([b.0 | 1, b.0 | 1, 8, -1000]).unwrap(),
                    false => b.0.rem_euclid(30) + 1,
                };
                let [x, y] = [a, b].map(|(mantissa, scale)| Number::Small { mantissa, scale });
                let (mut ours, mut theirs) = (Vec::new(), Vec::new());
                let want = operation.on::<BigInt>(x, y).unwrap().number(&mut theirs);
                assert_eq!(operation.apply(x, y, &mut ours).transpose().unwrap(), want);
                if let Some((mantissa, scale)) = operation.on_small(a, b) {
                    let quick = Number::Small { mantissa, scale };
                    assert_eq!(Ok(quick), want, "{operation:?} {x} {y}");
                }
            }
        }
    }
}
