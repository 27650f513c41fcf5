mod config;
mod filter;
mod flags;
mod layout;
mod listing;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};
use perfloom_settings::*;

use crate::console;
use crate::setting_flags::{tell_notes, tell_origins};
use crate::staging::Destination;
use crate::usage_error::UsageError;
use filter::Filter;
pub use flags::{Avail, with_joined_flag_values};
use layout::{Layout, Style};
use listing::Listing;

impl Avail {
    pub fn run(self) -> Result<()> {
        let mut context = KeyContext::new(&["perfloom".to_owned()]);
        context.tag = self.tag.clone().unwrap_or(context.tag);
        let settings =
            self.given.load(&context, &[("MONOCHROME", self.monochrome.then(|| "true".to_owned()))])?;
        tell_notes(&settings);
        if self.debug || self.verbose.is_some_and(|level| level > 0) {
            tell_origins(&settings);
        }

        let only_others = !self.settings && (self.components || self.hw_counters);
        // Listing collectors and counters opens perf events, so it is done only if their rows are needed.
        let needs_categories = self.list_categories || self.categories.iter().flatten().next().is_some();
        let is_asked =
            |by_flag: bool| (by_flag || self.all) && !self.list_keys && self.generate_config.is_none();
        let (mut listings, mut asked) =
            (vec![self.list_settings(&settings, &context)], vec![is_asked(!only_others)]);
        let others: [fn(&Self) -> Listing; 2] = [Self::list_collectors, Self::list_counters];
        for (list, by_flag) in others.into_iter().zip([self.components, self.hw_counters]) {
            if needs_categories || is_asked(by_flag) {
                listings.push(list(&self));
                asked.push(is_asked(by_flag));
            }
        }
        if self.list_categories {
            return self.emit(
                &filter::categories(&listings).into_iter().map(|name| name + "\n").collect::<String>(),
            );
        }
        let filter = Filter::new(&self, &listings)?;
        if self.generate_config.is_some() {
            return self.generate(&settings, &context, &filter);
        }

        let mut is_listed = REGISTRY
            .iter()
            .map(|setting| self.wants(setting) || *settings.origin(setting) != Origin::Default);
        listings[0].rows.retain(|_| is_listed.next() == Some(true));
        let mut chosen: Vec<Listing> = match self.list_keys {
            true => vec![listing::list_keys(self.expand_keys.then_some((&settings, &context)))],
            false => listings
                .into_iter()
                .zip(asked)
                .filter_map(|(listing, is_asked)| is_asked.then_some(listing))
                .collect(),
        };
        for Listing { family, rows, .. } in &mut chosen {
            rows.retain(|row| filter.keeps(family, row));
            if self.alphabetical {
                rows.sort_by(|a, b| a.cells[0].cmp(&b.cells[0]));
            }
        }
        self.emit(&self.render(&chosen, &filter, &settings)?)
    }

    /// Advanced settings must be asked for, by the flag or by their category.
    fn wants(&self, setting: &Setting) -> bool {
        !setting.is_advanced()
            || self.advanced
            || self.categories.iter().flatten().any(|name| name.ends_with("advanced"))
    }

    fn render(&self, listings: &[Listing], filter: &Filter, settings: &Settings) -> Result<String> {
        let style = match self.csv_separator.or(self.csv.then_some(',')) {
            Some(separator) if separator.is_ascii() => Style::Csv(separator as u8),
            Some(_) => {
                return Err(UsageError("--csv-separator must be one ASCII character".to_owned()).into());
            }
            None if self.markdown => Style::Markdown,
            None => Style::Ruled,
        };
        let is_on_terminal = style == Style::Ruled && self.output.is_none() && io::stdout().is_terminal();
        let marks = match style {
            Style::Markdown => ["**", "**"],
            _ if is_on_terminal && !settings.get(MONOCHROME) => ["\x1b[1;33m", "\x1b[0m"],
            _ => ["[", "]"],
        };
        let terminal_width = || {
            terminal_size::terminal_size().filter(|_| is_on_terminal).map(|(width, _)| usize::from(width.0))
        };
        let layout = Layout {
            style,
            column_width: self.column_width.filter(|&width| width > 0),
            total_width: self.max_total_width.or_else(terminal_width).filter(|&width| width > 0),
            highlight: &|text| if self.highlight { filter.highlight(text, marks) } else { text.to_owned() },
        };
        Ok(listings.iter().map(|listing| layout.render(listing)).collect::<Vec<_>>().join("\n"))
    }

    fn emit(&self, text: &str) -> Result<()> {
        match &self.output {
            Some(path) => self.destination(path)?.write_file(|out| out.write_all(text.as_bytes())),
            None => console::to_stdout_with(console::Escape::Never, |out| out.write_all(text.as_bytes())),
        }
    }

    /// Asks before replacing a file, but only on a terminal: a batch job must not wait for an answer.
    fn destination(&self, path: &Path) -> Result<Destination> {
        let directory = path.with_file_name("");
        std::fs::create_dir_all(&directory)
            .with_context(|| format!("{}: cannot make this directory", directory.display()))?;
        let agrees = || {
            let mut answer = String::new();
            let asked = write!(io::stderr(), "{} exists. Replace it? [y/N] ", path.display())
                .and_then(|()| io::stdin().read_line(&mut answer));
            asked.is_ok() && parse_flag(answer.trim()) == Some(true)
        };
        Destination::file(path, self.force || (path.is_file() && io::stdin().is_terminal() && agrees()), &[])
    }
}
