//! The tags of an XML file, streamed. HPCToolkit's files keep everything in attributes.

use std::borrow::Cow;
use std::io::BufRead;
use std::str::FromStr;

use perfloom_model::limits::{Limit, XML_TAG};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

pub struct Tag<'a>(BytesStart<'a>);

impl Tag<'_> {
    pub fn name(&self) -> &str {
        self.0.name().0
    }

    /// Empty if the tag lacks the attribute.
    pub fn text(&self, key: &str) -> Cow<'_, str> {
        let attribute = self.0.try_get_attribute(key).ok().flatten();
        attribute.map_or(Cow::Borrowed(""), |attribute| {
            attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or(attribute.value)
        })
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key).trim().parse().ok()
    }

    /// Older files give a range of lines.
    pub fn line(&self) -> u32 {
        self.text("l").split('-').next().and_then(|first| first.parse().ok()).unwrap_or(0)
    }

    /// The half-open ranges of an attribute such as `{[0x10-0x20) [0x30-0x38)}`.
    pub fn ranges(&self, key: &str) -> Vec<(u64, u64)> {
        let range = |text: &str| {
            let (start, end) = text.split_once(')')?.0.split_once('-')?;
            hex(start).zip(hex(end))
        };
        self.text(key).split('[').filter_map(range).collect()
    }
}

pub fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

/// Calls `visit` with each opening tag, and with `None` where one closes. The error says where
/// and why the file stopped making sense; what came before has been visited.
pub fn walk(
    text: impl BufRead,
    nesting: Option<Limit>,
    mut visit: impl FnMut(Option<&Tag>),
) -> Result<(), String> {
    let mut reader = Reader::from_reader(text.take(0));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth) = (Vec::new(), 0usize);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(XML_TAG.most as u64 + 1);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(XML_TAG.to_string());
        }
        match event {
            Ok(Event::Start(start)) => {
                depth += 1;
                if let Some(limit) = nesting.filter(|limit| depth > limit.most) {
                    return Err(limit.to_string());
                }
                visit(Some(&Tag(start)));
            }
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                visit(None);
            }
            Ok(Event::Eof) if depth == 0 => return Ok(()),
            Ok(Event::Eof) => return Err("it ends before its last closing tag".to_owned()),
            Ok(_) => {}
            Err(error) => return Err(format!("{error}, near byte {}", reader.buffer_position())),
        }
    }
}
