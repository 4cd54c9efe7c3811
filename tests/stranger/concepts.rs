//! The concepts that a summary names, for a bundle's `concept` filter. Names must be in NFC already.

use serde_json::Value;

const ID_ARGUMENTS: [&str; 5] = ["id", "source_id", "target_id", "concept_id", "contradiction_id"];

pub fn concepts_of(summary: &Value, is_adopted: bool) -> Vec<String> {
    let list = |name: &str| summary[name].as_array().into_iter().flatten();
    let effects = list("effects").filter_map(Value::as_object).flat_map(|it| it.values());
    let written = effects.flat_map(|fields| ["path", "from", "to"].map(|name| &fields[name]));
    let paths = written.chain(list("read").map(|it| &it[0])).filter_map(Value::as_str);
    let ids = ID_ARGUMENTS.iter().filter_map(|name| summary["resources"][name].as_str());
    let ids = ids.map(|id| id.trim_matches('/').to_owned());
    ids.chain(paths.filter_map(|path| concept_at(path, is_adopted))).collect()
}

fn concept_at(mut path: &str, is_adopted: bool) -> Option<String> {
    if !is_adopted && !path.starts_with("services/") {
        path = path.strip_prefix("data/").filter(|rest| !rest.starts_with("services/"))?;
    }
    let Some((page, _)) = path.rsplit_once('.').filter(|it| it.1.eq_ignore_ascii_case("md")) else {
        return path.match_indices('/').nth(1).map(|(end, _)| path[..end].into());
    };
    let folder = page.strip_suffix("/index").filter(|folder| {
        let segments = folder.split('/').count();
        segments == 2 || is_adopted && segments > 2
    });
    Some(folder.unwrap_or(page).into())
}
