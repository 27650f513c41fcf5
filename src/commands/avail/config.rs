//! `avail -G`: which files to write, and which settings go into them.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use perfloom_settings::generate::{Config, Details, Syntax};
use perfloom_settings::*;

use super::filter::Filter;
use super::flags::{Avail, ConfigFormat};
use super::listing::Row;
use crate::console;

/// The first ending of a syntax is the one that it gets unless the name has another.
const ENDINGS: [(Syntax, &str); 4] =
    [(Syntax::Text, ".cfg"), (Syntax::Text, ".txt"), (Syntax::Json, ".json"), (Syntax::Xml, ".xml")];

impl Avail {
    pub(super) fn generate(&self, settings: &Settings, context: &KeyContext, filter: &Filter) -> Result<()> {
        let name = self
            .generate_config
            .clone()
            .flatten()
            .or_else(|| Some(self.output.as_ref()?.to_string_lossy().into_owned()));
        let name = context.expand(name.as_deref().unwrap_or("perfloom-config"), settings);
        let given = ENDINGS.into_iter().find(|(_, ending)| name.ends_with(ending));
        let stem = given.and_then(|(_, ending)| name.strip_suffix(ending)).unwrap_or(&name);
        let asked = self.config_format.iter().map(|format| match format {
            ConfigFormat::Txt => Syntax::Text,
            ConfigFormat::Json => Syntax::Json,
            ConfigFormat::Xml => Syntax::Xml,
        });
        let mut syntaxes: BTreeSet<Syntax> = asked.chain(given.map(|(syntax, _)| syntax)).collect();
        syntaxes.extend(syntaxes.is_empty().then_some(Syntax::Text));

        // What is set is always written, so that the file gives the present values.
        let is_chosen = |setting: &&Setting| {
            let row = Row {
                cells: vec![setting.variable(), setting.name.to_lowercase()],
                categories: setting.categories.to_vec(),
                is_available: true,
            };
            *settings.origin(setting) != Origin::Default
                || (self.wants(setting) && filter.keeps("settings", &row))
        };
        let mut chosen: Vec<&Setting> = REGISTRY.iter().filter(is_chosen).collect();
        if self.alphabetical {
            chosen.sort_by_key(|setting| setting.name);
        }
        let details = Details {
            description: self.all || self.description,
            categories: self.all || self.categories.is_some(),
            kind: self.all || self.value,
        };
        let config = Config { settings, chosen, details, context, expand_keys: self.expand_keys };

        let mut pending = Vec::new();
        for syntax in syntaxes {
            let ending = given
                .into_iter()
                .chain(ENDINGS)
                .find(|(of, _)| *of == syntax)
                .map_or("", |(_, ending)| ending);
            let path = format!("{stem}{ending}");
            pending.push((self.destination(path.as_ref())?, path, syntax));
        }
        pending.into_iter().try_for_each(|(destination, path, syntax)| {
            destination.write_file(|out| out.write_all(config.write(syntax).as_bytes()))?;
            console::note(&format!("wrote {path}"));
            Ok(())
        })
    }
}
