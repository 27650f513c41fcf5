//! One line of an `SProf.txt`, which the stamp library and the readers both write and parse.

use std::borrow::Cow;
use std::fmt;

/// `<name>:<time>,<vm>,<rss>`, then ` # <meta>` if there is any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub name: Cow<'a, str>,
    /// Microseconds since 1970.
    pub time_us: i64,
    pub vm_kib: i64,
    pub rss_kib: i64,
    pub meta: Cow<'a, str>,
}

/// Every time from 2001 to 2286 has this many digits.
pub const TIME_DIGITS: usize = 16;

impl<'a> Line<'a> {
    /// A name may hold `:` and `#`, so the numbers are found by their own shape.
    pub fn parse(line: &'a str) -> Option<Self> {
        line.match_indices(':').find_map(|(colon, _)| {
            let rest = &line[colon + 1..];
            let (numbers, tail) = rest.split_at(
                rest.find(|c: char| !c.is_ascii_digit() && !", ".contains(c)).unwrap_or(rest.len()),
            );
            let meta = if tail.trim().is_empty() { "" } else { tail.strip_prefix('#')? };
            let mut numbers = numbers.split(',').map(str::trim);
            let [Some(time), Some(vm), Some(rss), None] = std::array::from_fn(|_| numbers.next()) else {
                return None;
            };
            Some(Self {
                name: line[..colon].trim_start().into(),
                time_us: time.parse().ok().filter(|_| time.len() == TIME_DIGITS)?,
                vm_kib: vm.parse().ok()?,
                rss_kib: rss.parse().ok()?,
                meta: meta.trim().into(),
            })
        })
    }

    pub fn into_owned(self) -> Line<'static> {
        Line { name: self.name.into_owned().into(), meta: self.meta.into_owned().into(), ..self }
    }
}

fn on_one_line(text: &str) -> Cow<'_, str> {
    if text.contains(['\n', '\r']) {
        text.replace('\n', "\\n").replace('\r', "\\r").into()
    } else {
        text.into()
    }
}

/// Without the line end.
impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}:{},{},{}",
            on_one_line(&self.name),
            self.time_us,
            self.vm_kib.max(0),
            self.rss_kib.max(0)
        )?;
        if self.meta.is_empty() { Ok(()) } else { write!(f, " # {}", on_one_line(&self.meta)) }
    }
}

/// A text with one printf field for an integer, such as `A%0.3d_`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexFormat {
    pub before: String,
    pub after: String,
    digits: usize,
    /// The least width, made up with spaces in front.
    width: usize,
}

impl IndexFormat {
    /// Only the first integer field counts. Every other `%` is text, so no format can do harm.
    pub fn parse(text: &str) -> Option<Self> {
        // A doubled `%` is text, and is passed over whole.
        let mut signs = text.match_indices('%').map(|(at, _)| at).peekable();
        let mut fields = std::iter::from_fn(|| {
            loop {
                let at = signs.next()?;
                if signs.next_if_eq(&(at + 1)).is_none() {
                    return Some(at);
                }
            }
        });
        fields.find_map(|at| {
            let rest = &text[at + 1..];
            let (options, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let after = rest.trim_start_matches('l').strip_prefix(['d', 'i', 'u'])?;
            let number = |digits: &str| digits.parse::<usize>().unwrap_or(0).min(64);
            let (width, digits) = match options.split_once('.') {
                Some((width, precision)) => (number(width), number(precision)),
                None if options.starts_with('0') => (0, number(options)),
                None => (number(options), 0),
            };
            Some(Self {
                before: text[..at].replace("%%", "%"),
                after: after.replace("%%", "%"),
                digits,
                width,
            })
        })
    }

    pub fn format(&self, index: i64) -> String {
        let Self { before, after, digits, width } = self;
        let number = format!("{}{:0digits$}", if index < 0 { "-" } else { "" }, index.unsigned_abs());
        format!("{before}{number:>width$}{after}")
    }

    /// The index that gives `text`.
    pub fn index_of(&self, text: &str) -> Option<i64> {
        let index = text.strip_prefix(&self.before)?.strip_suffix(&self.after)?.trim_start().parse().ok()?;
        (self.format(index) == text).then_some(index)
    }
}

#[test]
fn index_formats_act_as_printf_and_ignore_other_fields() {
    let format = |text| IndexFormat::parse(text).map(|format| format.format(42));
    let formatted = ["SProf_%0.5d.txt", "%s%n_%03d%%", "%%d%4d", "100%"].map(format);
    assert_eq!(
        formatted.each_ref().map(Option::as_deref),
        [Some("SProf_00042.txt"), Some("%s%n_042%"), Some("%d  42"), None]
    );
    let tag = IndexFormat::parse("A%0.3d_x").unwrap();
    assert_eq!(["A007_x", "A1234_x", "A7_x"].map(|text| tag.index_of(text)), [Some(7), Some(1234), None]);
}
