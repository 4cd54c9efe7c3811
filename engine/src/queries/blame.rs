//! Which change brought in each line of a page.

use cartographer_schemas::Failure;
use cartographer_schemas::limits::READ_BYTES_MAX;
use cartographer_schemas::tools::history::BlamedLine;
use similar::DiffTag;

use super::lineage::{Lineage, Link};
use super::past::{Past, unerased};
use super::{as_of, diff, history, read};
use crate::wiki::journal;

const LINES_MAX: usize = 500;
const LINE_BYTES_MAX: usize = 2000;

/// The lines of a page's last version from `offset` on, and the offset that continues them.
pub fn lines(
    past: &dyn Past,
    lineage: Lineage,
    offset: usize,
) -> Result<(Vec<BlamedLine>, Option<usize>), Failure> {
    // Lines that were deleted with their page, and came back with it, keep their authors.
    let mut links = lineage.filter(|it| !it.as_ref().is_ok_and(|it| it.change.to.is_none()));
    let Some(mut link) = links.next().transpose()? else { return Ok((Vec::new(), None)) };
    let mut text =
        text_after(past, &link)?.ok_or_else(|| as_of::erased(link.change.path(), link.mark.seq))?;
    let (shown, next_offset) = window(&text, offset);
    // Each line still to be blamed: its index in `shown`, and its index in `text`.
    let mut open: Vec<_> = (0..shown.len()).map(|index| (index, offset + index)).collect();
    let (mut blamed, mut erased) = (Vec::new(), false);
    while !open.is_empty() {
        let older = links.next().transpose()?;
        let older_text = match &older {
            None => Some(String::new()),
            Some(_) if link.change.is_insertion() && !erased => {
                Some(without_entries(past, &link, &text)?)
            }
            Some(older) => text_after(past, older)?,
        };
        let Some(older_text) = older_text else {
            erased = true;
            continue;
        };
        let new_here = trace(&mut open, &older_text, &text);
        if !new_here.is_empty() {
            let (author, ..) = history::origin(past.log(), &link)?;
            blamed.extend(new_here.into_iter().map(|index| BlamedLine {
                line: offset + index + 1,
                author: author.clone(),
                erased,
                text: shown[index].clone(),
            }));
        }
        (link, text, erased) = (older.unwrap_or(link), older_text, false);
    }
    blamed.sort_by_key(|it| it.line);
    Ok((blamed, next_offset))
}

fn window(text: &str, offset: usize) -> (Vec<String>, Option<usize>) {
    let (mut lines, mut bytes) = (text.lines().skip(offset).peekable(), 0);
    let mut shown = Vec::new();
    while let Some(line) = lines.next_if(|_| shown.len() < LINES_MAX && bytes < READ_BYTES_MAX) {
        let (start, cut) = read::piece(line, 0, LINE_BYTES_MAX);
        bytes += start.len();
        shown.push(format!("{start}{}", cut.map_or("", |_| " [truncated]")));
    }
    let next_offset = lines.peek().map(|_| offset + shown.len());
    (shown, next_offset)
}

/// Points the open lines at their places in `old`, and takes out those that it lacks.
fn trace(open: &mut Vec<(usize, usize)>, old: &str, new: &str) -> Vec<usize> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let steps = diff::steps(&old, &new);
    let kept: Vec<_> = steps.iter().filter(|it| it.tag() == DiffTag::Equal).collect();
    let is_new = |(_, line): &mut (usize, usize)| {
        let run = kept.get(kept.partition_point(|it| it.new_range().end <= *line));
        let run = run.filter(|it| it.new_range().contains(line));
        run.map(|it| *line = it.old_range().start + (*line - it.new_range().start)).is_none()
    };
    open.extract_if(.., is_new).map(|(index, _)| index).collect()
}

fn text_after(past: &dyn Past, link: &Link) -> Result<Option<String>, Failure> {
    let Some(version) = past.version(link.change.path(), link.mark.seq)? else { return Ok(None) };
    Ok(unerased(&version.source, past.log())?.map(|it| String::from_utf8_lossy(&it).into_owned()))
}

/// Taking entries out of a `log.md` is far cheaper than putting all the older ones together again.
fn without_entries(past: &dyn Past, link: &Link, text: &str) -> Result<String, Failure> {
    let mut content = text.as_bytes().to_vec();
    for entry in &link.change.entries {
        journal::withdraw(&mut content, &past.log().part(entry)?.unwrap_or_default());
    }
    Ok(String::from_utf8_lossy(&content).into_owned())
}
