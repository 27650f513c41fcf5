//! Schema 3. Each table is scanned once and joined here, since the files have no indexes, and a
//! row that lacks its event or its thread must not vanish as it would in an inner join.

mod about;
mod parts;
mod spans;
mod values;

use foldhash::HashMap;

use crate::capture::Capture;
use crate::sqlite::Database;
use parts::Parts;

pub fn read(
    database: &mut Database,
    new_capture: &dyn Fn() -> Capture,
    manifest: Option<String>,
) -> Vec<Capture> {
    let mut parts = Parts { new_capture, manifest, parts: Vec::new(), positions: HashMap::default() };
    about::read(database, &mut parts);
    spans::read(database, &mut parts);
    values::read(database, &mut parts);
    parts.parts.into_iter().map(|part| part.capture).collect()
}
