//! `report.html`: one page, with no script and no outside file, that explains a search and its winner.

mod plots;
mod sections;
mod trials;

use crate::records::{BEST, SUMMARY, payload_folders, read_summary};
use html_escape::encode_text;
use sched_ir::{Diagnostic, Place, Source};
use sched_system::write_atomically;
use std::path::{Path, PathBuf};
use trials::Trials;

/// Writes the report of a payload's folder, or of each such folder in `folder`. Returns their paths.
pub fn write_reports(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    payload_folders(folder, SUMMARY)?.iter().map(|folder| write_report(folder)).collect()
}

/// Writes the report of one payload's folder. Returns its path.
pub fn write_report(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let summary = read_summary(folder)?.ok_or_else(|| Diagnostic::io("read", &folder.join(SUMMARY), &"it has gone"))?;
    let schedule = Source::read(&folder.join(BEST))?;
    let trials = Trials::read(folder, &summary)?;
    let mut body = String::new();
    for (title, content) in sections::all(&summary, &trials, schedule.text()) {
        body += &format!("<h2>{title}</h2>\n{content}\n");
    }
    let name = encode_text(&summary.function);
    let style = include_str!("style.css");
    let html = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{name}: sched</title>\n<style>\n{style}</style>\n<h1>@{name}</h1>\n{body}</html>\n"
    );

    let path = folder.join("report.html");
    if std::fs::read(&path).is_ok_and(|old| !String::from_utf8_lossy(&old).contains(": sched</title>")) {
        let message = format!("this would replace {}, which is no report of sched's", path.display());
        return Err(
            Diagnostic::error(Place::start_of(path.display()), message).with_help("move it, and run `sched report`")
        );
    }
    write_atomically(&[(&path, html.as_bytes())]).map(|()| path)
}
