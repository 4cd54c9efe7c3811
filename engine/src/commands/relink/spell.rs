//! Spells a new target in the style of the old one.

use crate::text::LinkStyle;
use crate::wiki::links::address::{is_anchored, is_relative, last_segment, page_stem, tail_like};
use crate::wiki::{File, Layout, PageLink, folder_of, markdown_stem};

/// The ways to link from `from` to `file`, those most like `link` first.
pub fn file(
    layout: Layout,
    from: &File,
    link: &PageLink,
    file: &File,
    goes_by_name: bool,
) -> Vec<String> {
    let on_disk = |file| layout.relative(File::path(file)).unwrap_or_default();
    let full = match link.style {
        LinkStyle::Wiki => wiki_path(link.target, file),
        LinkStyle::Markdown => markdown_path(layout, link.target, on_disk(file)),
    };
    let base = match link.style {
        LinkStyle::Wiki => from.link_base(),
        LinkStyle::Markdown => folder_of(on_disk(from)).into(),
    };
    let short = if !goes_by_name {
        None
    } else if link.target.starts_with('/') {
        // The old target was read from a site's root, which lies somewhere above the page.
        let tail = tail_like(full.trim_end_matches('/'), link.target.trim_matches('/'));
        Some(format!("/{tail}{}", &full[full.trim_end_matches('/').len()..]))
    } else {
        (!is_anchored(link.target)).then(|| tail_like(&full, link.target).to_owned())
    };
    // A trailing `/` suits a folder's index only.
    let link = PageLink { target: link.target.trim_end_matches('/'), ..*link };
    short.into_iter().chain([path(&base, &link, &full)]).collect()
}

fn wiki_path(old: &str, file: &File) -> String {
    let stem = markdown_stem(old).filter(|_| file.role().has_id());
    let names_index = last_segment(stem.unwrap_or(old)) == "index" && old.contains('/');
    let path = if names_index { file.address() } else { file.id().into() };
    [&path, &old[stem.map_or(old.len(), str::len)..]].concat()
}

/// In a KB of ours a link to a page ends in `.md`. An adopted site may need its own endings.
fn markdown_path(layout: Layout, old: &str, file: &str) -> String {
    let is_restyled = layout == Layout::Adopted && markdown_stem(old).is_none();
    let Some(stem) = markdown_stem(file).filter(|_| is_restyled) else { return file.to_owned() };
    match page_stem(old) {
        Some(old_stem) => [stem, &old[old_stem.len()..]].concat(),
        None if last_segment(old) == "index" => stem.to_owned(),
        None => {
            let slash = if old.ends_with('/') { "/" } else { "" };
            [stem.strip_suffix("/index").unwrap_or(stem), slash].concat()
        }
    }
}

/// A path from the concept root, for a page in the folder `base`: absolute, relative or as an id.
pub fn path(base: &str, link: &PageLink, path: &str) -> String {
    let mut spelled = if link.target.starts_with('/') {
        format!("/{path}")
    } else if is_relative(link.style, link.target) {
        let relative = relative(base, path);
        let has_dot = link.style == LinkStyle::Wiki || link.target.starts_with("./");
        let needs_dot = relative.is_empty() || has_dot && !is_anchored(&relative);
        if needs_dot { format!("./{relative}") } else { relative }
    } else {
        path.to_owned()
    };
    if link.target.ends_with('/') && !spelled.ends_with('/') {
        spelled.push('/');
    }
    spelled
}

fn relative(base: &str, path: &str) -> String {
    let (mut folder, mut ups) = (base, 0);
    loop {
        let is_folder_itself = folder.strip_suffix('/') == Some(path);
        if let Some(rest) = path.strip_prefix(folder).or(is_folder_itself.then_some("")) {
            return "../".repeat(ups) + rest;
        }
        (folder, ups) = (folder_of(&folder[..folder.len() - 1]), ups + 1);
    }
}

/// The path from the concept root, starting with `..`, of a target that leaves it.
pub fn beyond_root(base: &str, target: &str) -> String {
    let mut segments = Vec::new();
    for segment in base.split('/').chain(target.split('/')) {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}
