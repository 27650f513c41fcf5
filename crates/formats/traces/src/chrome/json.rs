//! A JSON scanner that borrows from its input and forgives what tracers get wrong.
//!
//! A general parser would not do: it stops at a raw newline or a stray byte in a name, and gives
//! times as `f64`, whose steps are 250 ns at the size of an epoch.

use std::borrow::Cow;

use perfloom_model::{Nanos, Value, limits};

use crate::capture::RAW_LIMIT;

const DEEPEST: u32 = limits::NESTING.most as u32;

const ONES: u64 = u64::from_le_bytes([1; 8]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The bytes ended first.
    Short,
    Bad,
    TooDeep,
    TooLong,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Absent,
    /// A number, or a word such as `true` or `NaN`.
    Scalar,
    Text,
    EscapedText,
    Object,
    Array,
}

/// A value as it stands in the file, a text without its quotes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Token<'a> {
    pub form: Form,
    pub bytes: &'a [u8],
}

/// A key and its value.
pub type Member<'a> = (Token<'a>, Token<'a>);

/// The methods that are not inlined take a copy of the scanner and return a position, so
/// that a scanner can stay in registers.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
    /// A quote ends a text only if what follows could follow a text.
    pub is_lenient: bool,
}

/// The position of the first byte from `at` on that is `wanted`, or else the end. Inlined, such loops
/// make the compiler carry every later offset through them, and run out of registers.
#[inline(never)]
fn find(bytes: &[u8], at: usize, wanted: impl Fn(u8) -> bool) -> usize {
    (at..bytes.len()).find(|&at| wanted(bytes[at])).unwrap_or(bytes.len())
}

/// The position of the first quote or backslash, eight bytes at a time: most texts are too short to
/// repay a call.
#[inline(always)]
fn find_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(word) = bytes.get(at..)?.first_chunk::<8>() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| {
            let zeroed = word ^ (ONES * u64::from(byte));
            zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
        };
        let found = equal(b'"') | equal(b'\\');
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(find(bytes, at, |byte| matches!(byte, b'"' | b'\\'))).filter(|&at| at < bytes.len())
}

/// The position of the first byte that is no digit, point or minus, or else of the last few bytes.
#[inline(always)]
fn skip_number(bytes: &[u8], mut at: usize) -> usize {
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        // Those bytes lie from `-` to `9`. A carry reaches only the bytes after the first other one.
        let word = u64::from_le_bytes(*word);
        let (below, above) =
            (word.wrapping_sub(ONES * u64::from(b'-')), word.wrapping_add(ONES * u64::from(127 - b'9')));
        let found = (below | above | word) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at
}

/// Most keys and values are too short for the standard check's words, but their two ends cover them.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) if bytes.len() <= 16 => {
            (u64::from_le_bytes(first) | u64::from_le_bytes(last)) & (ONES << 7) == 0
        }
        _ => bytes.is_ascii(),
    }
}

/// The number that eight bytes spell, if all are digits.
#[inline(always)]
fn eight_digits(bytes: [u8; 8]) -> Option<u64> {
    let digits = u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'));
    if (digits | digits.wrapping_add(ONES * (127 - 9))) & (ONES << 7) != 0 {
        return None;
    }
    // Neighbours are joined into numbers of two digits, of four, and of eight.
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours * 10_000 + (fours >> 32)) & 0xffff_ffff)
}

/// The number that the leading digits spell, and what follows them. It wraps beyond 19 digits.
#[inline(always)]
fn leading_number(mut rest: &[u8]) -> (u64, &[u8]) {
    let mut number = 0u64;
    while let Some(eight) = rest.first_chunk().copied().and_then(eight_digits) {
        (number, rest) = (number.wrapping_mul(100_000_000).wrapping_add(eight), &rest[8..]);
    }
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
    }
    (number, rest)
}

const ENDS_SCALAR: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(byte as u8, 0..=b' ' | b',' | b':' | b'"' | b'[' | b']' | b'{' | b'}');
        byte += 1;
    }
    table
};

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], is_lenient: bool) -> Self {
        Self { bytes, at: 0, is_lenient }
    }

    /// Passes over white space, and returns the next byte.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Fault> {
        match *self.bytes.get(self.at..).unwrap_or_default() {
            [byte @ b'!'..=u8::MAX, ..] => Ok(byte),
            [_, byte @ b'!'..=u8::MAX, ..] => {
                self.at += 1;
                Ok(byte)
            }
            _ => {
                self.at = find(self.bytes, self.at, |byte| byte > b' ');
                self.bytes.get(self.at).copied().ok_or(Fault::Short)
            }
        }
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.peek()? != byte {
            return Err(Fault::Bad);
        }
        self.at += 1;
        Ok(())
    }

    /// Passes over `expected` if it comes next.
    #[inline(always)]
    pub fn skip<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        let Some(next) = self.bytes.get(self.at..).and_then(<[u8]>::first_chunk::<8>) else { return false };
        let wanted = u64::from_le_bytes(std::array::from_fn(|at| expected.get(at).copied().unwrap_or(0)));
        if u64::from_le_bytes(*next) & (u64::MAX >> (64 - 8 * N)) != wanted {
            return false;
        }
        self.at += N;
        true
    }

    /// Scans a string, from after its opening quote.
    #[inline(always)]
    fn text(&mut self) -> Result<Token<'a>, Fault> {
        let (start, mut form) = (self.at, Form::Text);
        let mut end = find_special(self.bytes, start).ok_or(Fault::Short)?;
        if self.bytes[end] != b'"' {
            (form, end) = (Form::EscapedText, Self::escaped_end(self.bytes, end).ok_or(Fault::Short)?);
        }
        self.at = end + 1;
        Ok(Token { form, bytes: &self.bytes[start..end] })
    }

    /// The position of the closing quote, from that of a backslash.
    #[inline(never)]
    fn escaped_end(bytes: &[u8], mut at: usize) -> Option<usize> {
        while bytes[at] != b'"' {
            at = find_special(bytes, at + 2)?;
        }
        Some(at)
    }

    /// Scans a string from after its opening quote, and returns the position of the closing one.
    #[cold]
    fn lenient_end(self, closer: u8) -> Result<usize, Fault> {
        let rest = &self.bytes[self.at..];
        let ends_here = |&quote: &usize| {
            let mut after = Scanner::new(&rest[quote + 1..], false);
            let next = after.peek();
            after.at += 1;
            match next {
                Ok(b',') => closer == b']' || after.key().is_ok(),
                next => next == Ok(closer) && matches!(after.peek(), Ok(b',' | b'}' | b']' | b'{') | Err(_)),
            }
        };
        let quote = memchr::memchr_iter(b'"', rest).find(ends_here).ok_or(Fault::Bad)?;
        Ok(self.at + quote)
    }

    /// A key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Token<'a>, Fault> {
        self.expect(b'"')?;
        let key = self.text()?;
        self.expect(b':')?;
        Ok(key)
    }

    /// The value of a member.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Token<'a>, Fault> {
        self.value_in(b'}', 0)
    }

    #[inline(always)]
    fn value_in(&mut self, closer: u8, depth: u32) -> Result<Token<'a>, Fault> {
        let (first, start) = (self.peek()?, self.at);
        let form = match first {
            b'"' => {
                self.at += 1;
                if !self.is_lenient {
                    return self.text();
                }
                self.at = self.lenient_end(closer)? + 1;
                return Ok(Token { form: Form::EscapedText, bytes: &self.bytes[start + 1..self.at - 1] });
            }
            b'{' | b'[' => {
                self.at = self.nested_end(first, depth + 1)?;
                if first == b'{' { Form::Object } else { Form::Array }
            }
            _ => {
                self.at = skip_number(self.bytes, start);
                if !matches!(self.bytes.get(self.at), Some(b',' | b'}')) {
                    self.at = find(self.bytes, self.at, |byte| ENDS_SCALAR[usize::from(byte)]);
                    self.bytes.get(self.at).ok_or(Fault::Short)?;
                }
                if self.at == start {
                    return Err(Fault::Bad);
                }
                Form::Scalar
            }
        };
        Ok(Token { form, bytes: &self.bytes[start..self.at] })
    }

    #[inline(never)]
    fn nested_end(self, opener: u8, depth: u32) -> Result<usize, Fault> {
        let mut inner = self;
        match opener {
            _ if depth > DEEPEST => return Err(Fault::TooDeep),
            b'{' => inner.members(
                #[inline(always)]
                |scanner, _| scanner.value_in(b'}', depth).map(drop),
            )?,
            _ => inner.sequence(
                b'[',
                b']',
                #[inline(always)]
                |scanner| scanner.value_in(b']', depth).map(drop),
            )?,
        }
        Ok(inner.at)
    }

    /// As [`Self::value`], and if that is an object, adds its members to `listed`.
    #[inline(always)]
    pub fn listed_value(&mut self, listed: &mut Vec<Member<'a>>) -> Result<Token<'a>, Fault> {
        let (first, start) = (self.peek()?, self.at);
        if first != b'{' {
            return self.value();
        }
        self.members(
            #[inline(always)]
            |scanner, key| {
                listed.push((key, scanner.value_in(b'}', 1)?));
                Ok(())
            },
        )?;
        Ok(Token { form: Form::Object, bytes: &self.bytes[start..self.at] })
    }

    /// A comma may stand before the closer.
    #[inline(always)]
    pub fn sequence(
        &mut self,
        opener: u8,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.expect(opener)?;
        while self.peek()? != closer {
            item(self)?;
            match self.peek()? {
                b',' => self.at += 1,
                byte if byte == closer => break,
                _ => return Err(Fault::Bad),
            }
        }
        self.at += 1;
        Ok(())
    }

    /// `member` is given each key, and must take its value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, Token<'a>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.sequence(
            b'{',
            b'}',
            #[inline(always)]
            |scanner| {
                let key = scanner.key()?;
                member(scanner, key)
            },
        )
    }
}

impl<'a> Token<'a> {
    pub fn is_present(self) -> bool {
        self.form != Form::Absent && (self.form, self.bytes) != (Form::Scalar, b"null")
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        if self.form != Form::EscapedText && is_ascii(self.bytes) {
            // SAFETY: ASCII is UTF-8. On short texts this check is much quicker than the full one.
            return unsafe { str::from_utf8_unchecked(self.bytes) }.into();
        }
        self.unusual_text()
    }

    fn unusual_text(self) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.bytes);
        (self.form == Form::EscapedText).then(|| unescaped(&text)).flatten().map_or(text, Cow::Owned)
    }

    /// A number in a text counts too, and so does `7.0`, as a data frame saves 7.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        self.plain_integer()
            .or_else(|| Self { bytes: self.bytes.strip_suffix(b".0")?, ..self }.plain_integer())
    }

    #[inline]
    fn plain_integer(self) -> Option<i64> {
        let (sign, digits) = self.bytes.strip_prefix(b"-").map_or((1, self.bytes), |digits| (-1, digits));
        // Up to 18 digits cannot overflow.
        if (1..=18).contains(&digits.len()) {
            let (number, rest) = leading_number(digits);
            return rest.is_empty().then_some(sign * number as i64);
        }
        let add = |number: i64, byte: &u8| {
            number.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?)
        };
        digits.iter().try_fold(0, add).filter(|_| !digits.is_empty()).map(|number| sign * number)
    }

    pub fn float(self) -> Option<f64> {
        self.integer().map(|number| number as f64).or_else(|| str::from_utf8(self.bytes).ok()?.parse().ok())
    }

    /// Microseconds as the nearest nanosecond, from the decimal digits themselves.
    #[inline(always)]
    pub fn nanoseconds(self) -> Option<Nanos> {
        self.plain_nanoseconds().or_else(|| self.any_nanoseconds())
    }

    /// The usual form: up to 16 digits, and perhaps a fraction.
    #[inline(always)]
    fn plain_nanoseconds(self) -> Option<Nanos> {
        let (whole, rest) = leading_number(self.bytes);
        if !(1..=16).contains(&(self.bytes.len() - rest.len())) {
            return None;
        }
        let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(b".")? };
        let digit = |at: usize| fraction.get(at).map_or(0, |digit| u64::from(digit.wrapping_sub(b'0')));
        let time = whole * 1000 + digit(0) * 100 + digit(1) * 10 + digit(2) + u64::from(digit(3) >= 5);
        (fraction.iter().all(u8::is_ascii_digit) && time < RAW_LIMIT as u64).then_some(time as Nanos)
    }

    #[inline(never)]
    fn any_nanoseconds(self) -> Option<Nanos> {
        let (sign, bytes) = self.bytes.strip_prefix(b"-").map_or((1, self.bytes), |bytes| (-1, bytes));
        let digit_count = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (whole, rest) = bytes.split_at(digit_count(bytes));
        let (fraction, rest) =
            rest.strip_prefix(b".").map_or((&[][..], rest), |rest| rest.split_at(digit_count(rest)));
        let exponent: i16 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        let Ok(kept) = usize::try_from(whole.len() as i64 + 3 + i64::from(exponent)) else { return Some(0) };
        // Twenty more zeros overflow any number but 0, so a huge exponent need not be counted out.
        let kept = kept.min(whole.len() + fraction.len() + 20);
        let digit = |at: usize| {
            let digit = whole.get(at).or_else(|| fraction.get(at - whole.len()));
            digit.map_or(0, |digit| i64::from(digit - b'0'))
        };
        let time = (0..kept).try_fold(0i64, |time, at| time.checked_mul(10)?.checked_add(digit(at)))?;
        (time < RAW_LIMIT).then(|| sign * (time + i64::from(digit(kept) >= 5)))
    }

    /// The members of an object that has been scanned.
    #[inline]
    pub fn for_members(self, is_lenient: bool, mut visit: impl FnMut(Self, Self)) {
        if self.form == Form::Object {
            let mut scanner = Scanner::new(self.bytes, is_lenient);
            let _ = scanner.members(|scanner, key| scanner.value().map(|value| visit(key, value)));
        }
    }

    pub fn for_items(self, is_lenient: bool, mut visit: impl FnMut(Self)) {
        let mut scanner = Scanner::new(self.bytes, is_lenient);
        let _ = scanner.sequence(b'[', b']', |scanner| scanner.value_in(b']', 0).map(&mut visit));
    }

    pub fn member(self, key: &str, is_lenient: bool) -> Self {
        let mut found = Self::default();
        self.for_members(is_lenient, |name, value| {
            found = if name.bytes == key.as_bytes() { value } else { found }
        });
        found
    }

    /// Calls `visit` with the value as the model has it. An array is its own text, and null is nothing.
    #[inline]
    pub fn with_value(self, visit: impl FnOnce(Value)) {
        if self.form == Form::Scalar
            && let Some(number) = self.plain_integer()
        {
            return visit(Value::Int(number));
        }
        let text = self.text();
        match self.form {
            _ if !self.is_present() => {}
            Form::Scalar => visit(match (text.parse(), text.parse::<f64>()) {
                (Ok(number), _) => Value::Unsigned(number),
                (_, Ok(number)) if number.is_finite() => Value::Float(number),
                _ => Value::Text(&text),
            }),
            Form::Array if text.contains('\n') => {
                visit(Value::Text(&text.lines().map(str::trim).collect::<String>()))
            }
            _ => visit(Value::Text(&text)),
        }
    }
}

/// `None` if an escape is not JSON's. The writer then escaped nothing, as in `C:\Users\new`.
fn unescaped(mut text: &str) -> Option<String> {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, escape)) = text.split_once('\\') {
        plain += before;
        if escape.starts_with('u') {
            let mut units = Vec::new();
            text = &text[before.len()..];
            while let Some(digits) = text.strip_prefix("\\u") {
                units.push(u16::from_str_radix(digits.get(..4)?, 16).ok()?);
                text = &digits[4..];
            }
            plain += &String::from_utf16_lossy(&units);
            continue;
        }
        let code = "\"\\/bfnrt".find(escape.chars().next()?)?;
        plain.push(char::from(b"\"\\/\x08\x0c\n\r\t"[code]));
        text = &escape[1..];
    }
    Some(plain + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn microseconds_become_exact_nanoseconds() {
        let time = |text: &str| Token { form: Form::Scalar, bytes: text.as_bytes() }.nanoseconds();
        assert_eq!(time("1695835542481129.001"), Some(1_695_835_542_481_129_001));
        assert_eq!(time("1.695835542481129001e+15"), Some(1_695_835_542_481_129_001));
        assert_eq!(
            ["0.0904", "0.0905", "-2", "25E-4", "1e-9", "7."].map(time),
            [90, 91, -2000, 3, 0, 7000].map(Some)
        );
        assert_eq!(["", "-", "NaN", "1e99", "1x", "9999999999999999"].map(time), [None; 6]);
    }

    #[test]
    fn integers_of_any_length_and_with_any_stray_byte_are_read_as_the_standard_library_does() {
        for whole in ["98765432109876543210", "99999999999999999999", "00000000000000000001"] {
            for length in 1..=whole.len() {
                for (at, byte) in (0..length).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
                    let mut bytes = whole.as_bytes()[..length].to_vec();
                    bytes[at] = byte;
                    let text = String::from_utf8_lossy(&bytes);
                    let expected = text.parse().ok().filter(|_| byte != b'+');
                    assert_eq!(
                        Token { form: Form::Scalar, bytes: &bytes }.plain_integer(),
                        expected,
                        "{text}"
                    );
                }
            }
        }
    }

    #[test]
    fn escapes_are_undone_unless_one_is_not_json() {
        assert_eq!(unescaped(r#"a\n\"\u00e9\ud83d\ude00\ud83d"#).as_deref(), Some("a\n\"é😀\u{fffd}"));
        assert_eq!([r"C:\new\dir", r"end\", r"\u12"].map(unescaped), [None, None, None]);
    }
}
