//! The index of a store: the answers that the page needs for its first pictures, made when the store is written.
//!
//! With it a server answers at once, and loads the store meanwhile. The file is the length of its header in eight
//! bytes, the header as JSON, and then the answers, each packed with zstd.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use perfloom_analysis::Options;
use perfloom_model::limits::{self, STORE_INDEX};
use perfloom_model::source_files::SourceAccess;
use perfloom_model::{Profile, store};
use perfloom_resources::threads::{self, Count};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::answer::{Query, Refusal, absent};
use super::protocol::{Protocol, Question};
use super::state::Server;
use crate::tiles::{TileKey, json};
use crate::{Look, Viewer};

const SCENE: &str = "api/scene?";

/// What the page asks before it shows the overview, word for word but for parameters that are empty.
const FIRST_QUESTIONS: [&str; 4] =
    [SCENE, "api/overview?", "api/table/summary?offset=0", "api/table/health?offset=0"];

const TILES: &str = "api/tiles";

/// The tiles of this many levels show the whole run on a screen of up to 4,096 pixels.
const LEVELS: u32 = 5;

/// Tiles are kept for the lanes from the top on, until there are this many or they take this much.
const MOST_TILES: usize = 1 << 14;
const MOST_TILE_BYTES: usize = 16 << 20;

/// Whom an index is good for. Answers are private to the page of one build, and true of one store.
#[derive(PartialEq, Serialize, Deserialize)]
struct Validity {
    release: String,
    page_crc32: u32,
    store_fingerprint: u32,
}

impl Validity {
    fn of(store: &Path) -> io::Result<Self> {
        let mut page_crc = flate2::Crc::new();
        page_crc.update(crate::page::SCRIPT.as_bytes());
        let release = env!("CARGO_PKG_VERSION").to_owned();
        Ok(Self { release, page_crc32: page_crc.sum(), store_fingerprint: store::fingerprint(store)? })
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    validity: Validity,
    /// Where the answer to each question lies, counted from the header's end.
    answers: BTreeMap<String, Range<usize>>,
}

fn tile_question(key: &str) -> String {
    format!("{TILES}?keys={key}")
}

/// The questions for the coarsest tiles, lane by lane.
fn tile_questions(viewer: &Viewer) -> impl Iterator<Item = String> {
    let root = viewer.run.root();
    let keys = move || {
        let levels = 0..LEVELS.min(root.shift + 1);
        levels.flat_map(move |level| {
            (0..1 << level).map(move |index| TileKey { shift: root.shift - level, index })
        })
    };
    let bands =
        viewer.lanes.iter().enumerate().flat_map(|(at, lane)| (0..lane.bands()).map(move |band| (at, band)));
    bands.flat_map(move |(lane, band)| {
        keys().map(move |TileKey { shift, index }| tile_question(&format!("{lane}.{band}.{shift}.{index}")))
    })
}

struct NoProtocol;

impl Protocol for NoProtocol {
    fn answer(&self, _: &Question) -> Result<Vec<u8>, Refusal> {
        Err(absent())
    }
}

fn packed_answer(server: &Server, question: &str) -> io::Result<Vec<u8>> {
    let (path, query) = question.split_once('?').unwrap_or((question, ""));
    let (_, body) = server.route(path, query).map_err(|(_, problem)| io::Error::other(problem))?;
    zstd::bulk::compress(&body, 1)
}

/// The answers of an index that is not in its store yet.
#[derive(Default)]
pub struct NewIndex {
    answers: BTreeMap<String, Range<usize>>,
    body: Vec<u8>,
}

impl NewIndex {
    /// It reads the whole of `profile`, which must be what the store holds.
    pub fn of(mut profile: Profile) -> io::Result<Self> {
        profile.frame.source_access = SourceAccess { is_for_store: true, ..SourceAccess::default() };
        let viewer = Viewer::new(profile, Options::default(), Look::default());
        let tiles = Vec::from_iter(tile_questions(&viewer).take(MOST_TILES));
        let pool =
            threads::start_pool(Count::AtMost(rayon::current_num_threads())).map_err(io::Error::other)?;
        let server =
            Server { viewer, pool: Arc::new(pool), kept: Mutex::default(), protocol: Box::new(NoProtocol) };

        let mut index = Self::default();
        for question in FIRST_QUESTIONS {
            index.add(question, packed_answer(&server, question)?);
        }
        let most_bytes = index.body.len() + MOST_TILE_BYTES;
        for questions in tiles.chunks(256) {
            let answers: Vec<_> =
                questions.par_iter().map(|question| packed_answer(&server, question)).collect();
            for (question, answer) in questions.iter().zip(answers) {
                index.add(question, answer?);
            }
            if index.body.len() > most_bytes {
                break;
            }
        }
        Ok(index)
    }

    fn add(&mut self, question: &str, answer: Vec<u8>) {
        self.answers.insert(question.to_owned(), self.body.len()..self.body.len() + answer.len());
        self.body.extend(answer);
    }

    /// The rest of `store` must have been written.
    pub fn write(self, store: &Path) -> io::Result<()> {
        let header = json(&Header { validity: Validity::of(store)?, answers: self.answers });
        let length = (header.len() as u64).to_le_bytes();
        fs::write(store.join(store::INDEX), [&length, &header[..], &self.body].concat())
    }
}

pub struct Index {
    store: PathBuf,
    header: Header,
    body: Vec<u8>,
    /// The stored scene, with this server's title.
    scene: Vec<u8>,
}

impl Index {
    /// `None` if `store` has no index that is sound, and was made for it by this very build.
    pub fn open(store: &Path, title: &str) -> Option<Self> {
        let path = store.join(store::INDEX);
        // Opening a pipe would wait for its writer.
        let file = path.is_file().then(|| File::open(path).ok())??;
        let mut bytes = Vec::new();
        STORE_INDEX.guard(file).read_to_end(&mut bytes).ok()?;
        let (length, rest) = bytes.split_first_chunk()?;
        let (header, body) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        let header = serde_json::from_slice(header).ok()?;
        let mut index = Self { store: store.to_owned(), header, body: body.to_vec(), scene: Vec::new() };
        let mut scene: serde_json::Map<String, serde_json::Value> =
            serde_json::from_slice(&index.stored(SCENE)?).ok()?;
        scene.insert("title".to_owned(), title.into());
        index.scene = json(&scene);
        index.is_current().then_some(index)
    }

    /// Whether the store is still the one that this was made for.
    pub fn is_current(&self) -> bool {
        Validity::of(&self.store).is_ok_and(|validity| validity == self.header.validity)
    }

    fn stored(&self, question: &str) -> Option<Vec<u8>> {
        let packed = self.body.get(self.header.answers.get(question)?.clone())?;
        let mut answer = Vec::new();
        limits::unpacked(zstd::Decoder::new(packed).ok()?, packed.len() as u64)
            .read_to_end(&mut answer)
            .ok()?;
        Some(answer)
    }

    /// The JSON that a server of the loaded store would answer, if the index has it.
    pub fn answer(&self, path: &str, query: &str) -> Option<Vec<u8>> {
        if path != TILES {
            let given = Vec::from_iter(query.split('&').filter(|parameter| !parameter.ends_with('=')));
            let question = format!("{path}?{}", given.join("&"));
            return if question == SCENE { Some(self.scene.clone()) } else { self.stored(&question) };
        }
        let keys: String = Query(query).required("keys").ok()?;
        let mut list = Vec::new();
        for key in keys.split(',') {
            let list_of_one = self.stored(&tile_question(key)).filter(|_| list.len() < STORE_INDEX.most)?;
            list.push(if list.is_empty() { b'[' } else { b',' });
            list.extend_from_slice(list_of_one.strip_prefix(b"[")?.strip_suffix(b"]")?);
        }
        list.push(b']');
        Some(list)
    }
}
