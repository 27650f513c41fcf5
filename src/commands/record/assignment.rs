//! What the `record` in front of a launcher tells the `record` of each rank.
//!
//! It is one word of the rank's command line, as only that reaches every host whatever the launcher's options.
//! The word is `key:value,key:value`, with `+` and two hex digits for each byte that a shell might touch.

use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use perfloom_settings::Inherited;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    pub run: u64,
    /// The absolute directory of the recording. Without one, each rank works out its own.
    pub directory: Option<PathBuf>,
    /// For a rank that does so, the value of `--output`.
    pub output: Option<PathBuf>,
    /// For a rank that does so, what a relative name counts from.
    pub base: PathBuf,
    pub force: bool,
    /// Whether the launcher would have taken a program that is not on the `PATH` from the working directory.
    pub searches_working_directory: bool,
    pub settings: Inherited,
}

fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            text.push(byte.into());
        } else {
            let _ = write!(text, "+{byte:02x}");
        }
    }
    text
}

fn unescape(text: &str) -> Option<OsString> {
    let mut pieces = text.split('+');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, plain) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(plain.as_bytes());
    }
    Some(OsString::from_vec(bytes))
}

fn decode_setting(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once(':')?;
    Some((name.to_owned(), unescape(value)?.into_string().ok()?))
}

impl Assignment {
    pub fn encode(&self) -> String {
        let path = |key: &str, path: &PathBuf| format!("{key}:{}", escape(path.as_os_str().as_bytes()));
        let mut fields = vec![
            format!("run:{:x}", self.run),
            format!("force:{}", self.force),
            format!("search:{}", self.searches_working_directory),
            path("base", &self.base),
        ];
        fields.extend(self.directory.iter().map(|directory| path("directory", directory)));
        fields.extend(self.output.iter().map(|output| path("output", output)));
        let Inherited { files, from_files, from_environment, from_flags } = &self.settings;
        fields.extend(files.iter().map(|file| path("config", file)));
        for (key, values) in [("file", from_files), ("variable", from_environment), ("flag", from_flags)] {
            fields.extend(
                values.iter().map(|(name, value)| format!("{key}:{name}:{}", escape(value.as_bytes()))),
            );
        }
        fields.join(",")
    }

    pub fn decode(word: &str) -> Option<Self> {
        let mut assignment = Self::default();
        for field in word.split(',') {
            let (key, value) = field.split_once(':')?;
            match key {
                "run" => assignment.run = u64::from_str_radix(value, 16).ok()?,
                "force" => assignment.force = value.parse().ok()?,
                "search" => assignment.searches_working_directory = value.parse().ok()?,
                "base" => assignment.base = unescape(value)?.into(),
                "directory" => assignment.directory = Some(unescape(value)?.into()),
                "output" => assignment.output = Some(unescape(value)?.into()),
                "config" => assignment.settings.files.push(unescape(value)?.into()),
                "file" => assignment.settings.from_files.push(decode_setting(value)?),
                "variable" => assignment.settings.from_environment.push(decode_setting(value)?),
                "flag" => assignment.settings.from_flags.push(decode_setting(value)?),
                _ => return None,
            }
        }
        Some(assignment)
    }
}

#[test]
fn any_bytes_come_back_from_a_word_that_needs_no_quotes() {
    let odd = PathBuf::from(OsString::from_vec(b"/a b/+2c,:=$'\xff".to_vec()));
    let values = |value: &str| vec![("OUTPUT_PREFIX".to_owned(), value.to_owned())];
    let settings = Inherited {
        files: vec![odd.clone(), "/b".into()],
        from_files: values(""),
        from_environment: values("%rank%: é"),
        from_flags: values("a,b\n"),
    };
    let assignment = Assignment {
        run: u64::MAX,
        directory: Some(odd.join("d")),
        output: Some(odd.join("o")),
        base: odd,
        force: true,
        searches_working_directory: true,
        settings,
    };
    let word = assignment.encode();
    assert!(
        word.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-+,:".contains(letter)),
        "{word}"
    );
    assert_eq!(Assignment::decode(&word), Some(assignment));
    assert_eq!(["", "run:x", "base:+f", "other:1"].map(Assignment::decode), [None, None, None, None]);
}
