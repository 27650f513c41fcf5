//! The tables of `docs/settings.md`. A test keeps that page equal to them.

use crate::{OUTPUT_KEYS, REGISTRY};

pub fn settings_table() -> String {
    let mut table = "| Setting | Type | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    for setting in REGISTRY {
        let choices = setting.choices().join(" or ");
        let kind = if choices.is_empty() { setting.type_name() } else { &choices };
        let default =
            if setting.default.is_empty() { String::new() } else { format!("`{}`", setting.default) };
        let marks =
            [(setting.is_advanced(), " (advanced)"), (setting.is_environment_only(), " (environment only)")];
        let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
        table +=
            &format!("| `{}` | {kind} | {default} | {}{marks} |\n", setting.variable(), setting.description);
    }
    table
}

pub fn keys_table() -> String {
    let rows =
        OUTPUT_KEYS.iter().map(|(key, meaning)| format!("| `{key}` | {} |\n", meaning.replace('<', "&lt;")));
    "| Key | Value |\n|---|---|\n".to_owned() + &rows.collect::<String>()
}
