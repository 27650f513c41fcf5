//! Where the dynamic loader would find the libraries that a binary names.

use std::path::PathBuf;

use object::NativeEndian;
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DynamicTag};
use object::read::elf::{Dyn, ElfFile64};

use crate::binary::Binary;

const SYSTEM_DIRECTORIES: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"];

impl Binary {
    /// The texts of its dynamic section that have one of `tags`.
    fn dynamic_texts(&self, tags: &[DynamicTag]) -> Option<Vec<String>> {
        let (data, endian) = (self.data(), NativeEndian::default());
        let sections = *ElfFile64::<NativeEndian>::parse(data).ok()?.elf_section_table();
        let (entries, strings) = sections.dynamic(endian, data).ok()??;
        let strings = sections.strings(endian, data, strings).ok()?;
        let tagged = entries.iter().filter(|entry| tags.contains(&entry.d_tag(endian)));
        let texts = tagged.filter_map(|entry| entry.string(endian, strings).ok());
        Some(texts.map(|text| String::from_utf8_lossy(text).into_owned()).collect())
    }

    /// The libraries that it names itself and whose names are `wanted`. They are looked for on its own search
    /// path, on `LD_LIBRARY_PATH`, and in the usual directories of the system.
    pub fn needed_libraries(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let origin = self.path.canonicalize().unwrap_or_default().with_file_name("");
        let origin = origin.to_string_lossy();
        let own = self.dynamic_texts(&[DT_RPATH, DT_RUNPATH]).unwrap_or_default().join(":");
        let own = own.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
        let users = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let directories = || own.split(':').chain(users.split(':')).chain(SYSTEM_DIRECTORIES);
        let find =
            |name: &String| directories().map(|it| PathBuf::from(it).join(name)).find(|path| path.is_file());
        let names = self.dynamic_texts(&[DT_NEEDED]).unwrap_or_default();
        names.iter().filter(|name| wanted(name)).filter_map(find).collect()
    }
}
