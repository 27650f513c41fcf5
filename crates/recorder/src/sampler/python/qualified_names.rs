//! The classes and functions around a function, from its source. Before 3.11 a code object has only its bare name.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const LONGEST_SOURCE_BYTES: u64 = 4 << 20;

/// Python itself refuses deeper indentation.
const MOST_LEVELS: usize = 100;

struct Block {
    /// The lines after the one that has `class` or `def`.
    lines: Range<u32>,
    /// What the block adds to the names within it.
    prefix: String,
}

/// The blocks of a file, each before those within it.
#[derive(Default)]
pub struct Outline(Vec<Block>);

/// What is open at the end of a line, so that the next one starts no statement.
#[derive(Default)]
struct Lexer<'a> {
    brackets: u32,
    quote: Option<&'a [u8]>,
    is_continued: bool,
}

impl<'a> Lexer<'a> {
    fn is_between_statements(&self) -> bool {
        self.brackets == 0 && self.quote.is_none() && !self.is_continued
    }

    fn pass(&mut self, mut line: &'a [u8]) {
        self.is_continued = false;
        while let [first, ..] = *line {
            let mut length = 1;
            match (self.quote, first) {
                (_, b'\\') => (length, self.is_continued) = (2, line.len() == 1),
                (Some(quote), _) if line.starts_with(quote) => (length, self.quote) = (quote.len(), None),
                (None, b'#') => break,
                (None, b'"' | b'\'') => {
                    length = if line.starts_with(&[first; 3]) { 3 } else { 1 };
                    self.quote = Some(&line[..length]);
                }
                (None, b'(' | b'[' | b'{') => self.brackets += 1,
                (None, b')' | b']' | b'}') => self.brackets = self.brackets.saturating_sub(1),
                _ => {}
            }
            line = line.get(length..).unwrap_or_default();
        }
    }
}

/// `None` unless the statement opens a class or a function.
fn prefix_of(statement: &str) -> Option<String> {
    let mut words =
        statement.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty());
    match words.find(|&word| word != "async").filter(|_| statement.starts_with(['a', 'c', 'd']))? {
        "class" => Some(format!("{}.", words.next()?)),
        "def" => Some(format!("{}.<locals>.", words.next()?)),
        _ => None,
    }
}

impl Outline {
    /// It is empty if `path` is no Python source that can be read.
    pub fn of_file(path: &Path) -> Self {
        let mut bytes = Vec::new();
        if path.metadata().is_ok_and(|file| file.is_file())
            && let Ok(file) = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
        {
            let _ = file.take(LONGEST_SOURCE_BYTES).read_to_end(&mut bytes);
        }
        Self::of(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))
    }

    fn of(source: &str) -> Self {
        let (mut blocks, mut lexer) = (Vec::<Block>::new(), Lexer::default());
        // The indentation and the position of each block that has not ended.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (line, number) in source.lines().zip(1..) {
            let statement = line.trim_start();
            if lexer.is_between_statements() && !statement.is_empty() && !statement.starts_with('#') {
                let indentation = line.len() - statement.len();
                while let Some((_, block)) = open.pop_if(|(outer, _)| *outer >= indentation) {
                    blocks[block].lines.end = number;
                }
                if let Some(prefix) = prefix_of(statement).filter(|_| open.len() < MOST_LEVELS) {
                    open.push((indentation, blocks.len()));
                    blocks.push(Block { lines: number + 1..u32::MAX, prefix });
                }
            }
            lexer.pass(statement.as_bytes());
        }
        Self(blocks)
    }

    /// What comes before the name of a function that starts on `line`, such as `Solver.`.
    pub fn prefix_at(&self, line: u32) -> String {
        self.0.iter().filter(|block| block.lines.contains(&line)).map(|block| block.prefix.as_str()).collect()
    }
}

#[test]
fn strings_comments_and_continued_lines_neither_open_nor_close_a_block() {
    let source = r#"class Solver(Base):
    """It's no
class Mesh: \"""
    """
# (
    @cached
    async def step(
        self, quote='"',
    ):
        total = 1 + \
2
        return lambda: total

def main(): pass
"#;
    let prefixes = [1, 6, 12, 14].map(|line| Outline::of(source).prefix_at(line));
    assert_eq!(prefixes, ["", "Solver.", "Solver.step.<locals>.", ""]);
    let windows = Outline::of(&source.replace('\n', "\r\n"));
    assert_eq!(windows.prefix_at(12), "Solver.step.<locals>.");
}
