//! A JSON scanner that borrows from its input and forgives what tracers get wrong.
//!
//! A general parser would not do: it stops at a raw newline or a stray byte in a name, and gives
//! times as `f64`, whose steps are 250 ns at the size of an epoch.

use std::borrow::Cow;

use perfloom_model::{Nanos, Value};

use crate::traces::capture::RAW_LIMIT;

const DEEPEST: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The bytes ended first.
    Short,
    Bad,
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

pub struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
    /// A quote ends a text only if what follows could follow a text.
    pub is_lenient: bool,
}

/// The position of the first quote or backslash, eight bytes at a time: most texts are too short to
/// repay a call.
#[inline]
fn find_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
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
    Some(at + bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\'))?)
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
        loop {
            match *self.bytes.get(self.at).ok_or(Fault::Short)? {
                ..=b' ' => self.at += 1,
                byte => return Ok(byte),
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

    /// From after the opening quote.
    #[inline(always)]
    fn text(&mut self) -> Result<Token<'a>, Fault> {
        let (start, mut form) = (self.at, Form::Text);
        loop {
            let special = find_special(self.bytes, self.at).ok_or(Fault::Short)?;
            if self.bytes[special] == b'"' {
                self.at = special + 1;
                return Ok(Token { form, bytes: &self.bytes[start..special] });
            }
            (self.at, form) = (special + 2, Form::EscapedText);
        }
    }

    #[cold]
    fn lenient_text(&mut self, closer: u8) -> Result<Token<'a>, Fault> {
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
        self.at += quote + 1;
        Ok(Token { form: Form::EscapedText, bytes: &rest[..quote] })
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
        match self.peek()? {
            b'"' => {
                self.at += 1;
                if self.is_lenient { self.lenient_text(closer) } else { self.text() }
            }
            opener @ (b'{' | b'[') => self.nested(opener, depth + 1),
            _ => {
                let rest = &self.bytes[self.at..];
                let length =
                    rest.iter().position(|&byte| ENDS_SCALAR[usize::from(byte)]).ok_or(Fault::Short)?;
                self.at += length;
                if length == 0 {
                    Err(Fault::Bad)
                } else {
                    Ok(Token { form: Form::Scalar, bytes: &rest[..length] })
                }
            }
        }
    }

    fn nested(&mut self, opener: u8, depth: u32) -> Result<Token<'a>, Fault> {
        let start = self.at;
        let form = match opener {
            _ if depth > DEEPEST => return Err(Fault::Bad),
            b'{' => self.members(|scanner, _| scanner.value_in(b'}', depth).map(drop)).map(|()| Form::Object),
            _ => self
                .sequence(b'[', b']', |scanner| scanner.value_in(b']', depth).map(drop))
                .map(|()| Form::Array),
        };
        Ok(Token { form: form?, bytes: &self.bytes[start..self.at] })
    }

    /// A comma may stand before the closer.
    #[inline(always)]
    fn sequence(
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
        self.sequence(b'{', b'}', |scanner| {
            let key = scanner.key()?;
            member(scanner, key)
        })
    }
}

impl<'a> Token<'a> {
    pub fn is_present(self) -> bool {
        self.form != Form::Absent && (self.form, self.bytes) != (Form::Scalar, b"null")
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        match (self.form, str::from_utf8(self.bytes)) {
            (Form::EscapedText, _) => {
                let text = String::from_utf8_lossy(self.bytes);
                unescaped(&text).map_or(text, Cow::Owned)
            }
            (_, Ok(text)) => text.into(),
            _ => String::from_utf8_lossy(self.bytes),
        }
    }

    /// A number in a text counts too.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        let (sign, digits) = self.bytes.strip_prefix(b"-").map_or((1, self.bytes), |digits| (-1, digits));
        let add = |number: i64, byte: &u8| {
            number.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?)
        };
        digits.iter().try_fold(0, add).filter(|_| !digits.is_empty()).map(|number| sign * number)
    }

    pub fn float(self) -> Option<f64> {
        self.integer().map(|number| number as f64).or_else(|| str::from_utf8(self.bytes).ok()?.parse().ok())
    }

    /// Microseconds as the nearest nanosecond, from the decimal digits themselves.
    #[inline]
    pub fn nanoseconds(self) -> Option<Nanos> {
        self.plain_nanoseconds().or_else(|| self.any_nanoseconds())
    }

    /// The usual form: up to 16 digits, and perhaps a fraction.
    #[inline]
    fn plain_nanoseconds(self) -> Option<Nanos> {
        let (mut whole, mut rest) = (0, self.bytes);
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (whole, rest) = (u64::wrapping_mul(whole, 10).wrapping_add(u64::from(digit - b'0')), after);
        }
        if !(1..=16).contains(&(self.bytes.len() - rest.len())) {
            return None;
        }
        let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(b".")? };
        let digit = |at: usize| fraction.get(at).map_or(0, |digit| u64::from(digit.wrapping_sub(b'0')));
        let time = whole * 1000 + digit(0) * 100 + digit(1) * 10 + digit(2) + u64::from(digit(3) >= 5);
        (fraction.iter().all(u8::is_ascii_digit) && time < RAW_LIMIT as u64).then_some(time as Nanos)
    }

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
            && let Some(number) = self.integer()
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
    fn escapes_are_undone_unless_one_is_not_json() {
        assert_eq!(unescaped(r#"a\n\"\u00e9\ud83d\ude00\ud83d"#).as_deref(), Some("a\n\"é😀\u{fffd}"));
        assert_eq!([r"C:\new\dir", r"end\", r"\u12"].map(unescaped), [None, None, None]);
    }
}
