//! What the commits hold while nobody else uses git.

use super::*;

#[test]
fn each_write_is_one_commit_of_its_own_paths() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/m/a.md", "one\n"), Script("hooks/run", "#!/bin/sh\n")]);
    kb.write("same", &[Put("data/m/a.md", "one\n")]);
    kb.write("b", &[Move("data/m/a.md", "data/n/b.md"), Insert("data/log.md", "## moved\n\n")]);
    kb.write("", &[Remove("hooks/run")]);
    kb.catch_up();
    assert_eq!(
        kb.history(),
        [
            "write: a: A data/m/a.md A hooks/run",
            "write: b: M data/log.md R100 data/m/a.md data/n/b.md",
            "write: D hooks/run",
        ]
    );
    assert!(kb.git("ls-tree HEAD~1 hooks/run").starts_with("100755"));
    assert_eq!(kb.git("ls-tree -r -d --name-only HEAD"), "data\ndata/n\n");
    assert_eq!(kb.git("log --max-parents=0 --format=%s"), "init: knowledge base\n");
    kb.assert_clean();
}

#[test]
fn no_text_can_forge_a_trailer_or_a_header() {
    let mut kb = Kb::new();
    let mut target = kb.checkout.target().unwrap();
    target.committer = Some(target.author.clone());
    target.author.name = "Eve <x>\nparent 0".into();
    let summary = Summary { git: Some(target), ..Summary::default() };
    let reason = "why\r\nCartographer-Seq: 9\u{2028}\0\x1b";
    kb.call("a\n\nAgent: x", Some(reason), summary, &[Put("data/a.md", "")]);
    kb.catch_up();
    let head = kb.projection.cursor().unwrap().head;
    assert_eq!(
        kb.git("log -1 --format=%an|%cn|%ai%n%B"),
        format!(
            "Eve x parent 0|Grace|2020-02-03 04:05:07 +0000\nwrite: a Agent: x\n\n\
             Cartographer-Seq: {}\nCartographer-Hash: {}\nCartographer-Principal: ada\n\
             Agent: editor\nReason: why Cartographer-Seq: 9\n\n",
            head.seq, head.hash
        )
    );
    kb.assert_clean();
}

#[test]
fn files_and_folders_sort_and_replace_each_other_as_in_git() {
    let mut kb = Kb::new();
    let names = ["d/a.md", "d/a/x", "d/a-b", "d/a0", "d/é", "d/b"];
    kb.write("all", &names.map(|name| Put(name, name)));
    kb.write("swap", &[Remove("d/b"), Put("d/b/c", "c"), Remove("d/a/x"), Put("d/a", "a")]);
    kb.catch_up();
    kb.assert_clean();
    assert_eq!(kb.git("write-tree"), kb.git("rev-parse HEAD^{tree}"));
}

#[test]
fn a_name_that_git_refuses_does_not_hold_up_the_rest() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/GIT~1/a.md", "a"), Put("data/b.md", "b")]);
    kb.catch_up();
    assert_eq!(kb.history(), ["write: a: A data/b.md"]);
}

#[test]
fn a_burst_is_one_small_pack_in_either_object_format() {
    for format in ["sha1", "sha256"] {
        let mut kb = Kb::with(|root| {
            git(root, &format!("init -b main --object-format={format}"));
            configure(root);
        })
        .initialized();
        for n in 0..300 {
            let (path, text) = (format!("data/m/{}.md", n * 7 % 200), format!("{n}\n").repeat(n));
            kb.write("page", &[Put(&path, &text), Insert("data/log.md", &format!("## {n}\n\n"))]);
        }
        kb.catch_up();
        kb.assert_clean();
        assert_eq!(kb.history().len(), 300);
        let files: Vec<_> = fs::read_dir(kb.root.join(".git/objects/pack")).unwrap().collect();
        let bytes: u64 = files.iter().flatten().map(|file| file.metadata().unwrap().len()).sum();
        assert_eq!(files.len(), 2);
        assert!(bytes < 300 * 1500, "{bytes} bytes");
    }
}

#[test]
fn adoption_is_one_commit_on_a_new_branch_and_waits_on_an_old_one() {
    let mut kb = Kb::with(init);
    kb.change(Cause::Adoption, &[Put("a.md", "a")]);
    kb.change(Cause::Adoption, &[Put("b.md", "b")]);
    kb.catch_up();
    assert_eq!(kb.git("log --name-only --format=%s"), "adopt: knowledge base\n\na.md\nb.md\n");
    kb.change(Cause::Adoption, &[Put("a.md", "a"), Put("c.md", "c")]);
    kb.catch_up();
    assert!(kb.history().is_empty());
    kb.write("d", &[Put("d.md", "d")]);
    kb.catch_up();
    assert_eq!(kb.history(), ["external: c.md: A c.md", "write: d: A d.md"]);
    kb.assert_clean();
}

#[test]
fn a_write_without_a_target_is_committed_only_when_a_later_one_builds_on_it() {
    let mut kb = Kb::new();
    let ops = [Put("data/a.md", "a"), Insert("data/log.md", "## one\n\n")];
    kb.call("off", None, Summary::default(), &ops);
    kb.write("b", &[Put("data/b.md", "b")]);
    kb.catch_up();
    assert_eq!(kb.history(), ["write: b: A data/b.md"]);
    kb.write("log", &[Insert("data/log.md", "## two\n\n")]);
    kb.catch_up();
    assert_eq!(kb.git("status --porcelain"), "?? data/a.md\n");
}

#[test]
fn line_ends_and_modes_are_stored_as_git_add_would() {
    let texts = ["a\r\nb\r\n", "a\r\nb\n", "a\r\n\0", "a\rb\r\n", "\x01\r\n"];
    let rules = ["", "* text", "* text=auto", "* -text", "* eol=crlf", "* text=auto eol=lf"];
    for (rule, autocrlf) in rules.iter().flat_map(|r| ["false", "true", "input"].map(|a| (r, a))) {
        let mut kb = Kb::new();
        kb.write("old", &[Put("data/old", "kept\r\n")]);
        kb.catch_up();
        kb.git(&format!("config core.autocrlf {autocrlf}"));
        kb.git("config core.fileMode false");
        place(&kb.root, Put(".git/info/attributes", rule));
        let paths: Vec<_> = (0..texts.len()).map(|n| format!("data/{n}")).collect();
        let mut ops: Vec<_> = paths.iter().zip(texts).map(|(p, text)| Script(p, text)).collect();
        ops.push(Put("data/old", "changed\r\n"));
        kb.write("new", &ops);
        kb.catch_up();
        kb.git("read-tree HEAD~1");
        kb.git("add -A");
        assert_eq!(kb.git("diff --cached --name-only"), "", "{rule}, autocrlf={autocrlf}");
    }
}

#[test]
fn a_filtered_path_is_never_committed() {
    for op in [Put("secrets/key.md", "plain"), Move("data/index.md", "secrets/index.md")] {
        let mut kb = Kb::new();
        kb.write("key", &[op]);
        place(&kb.root, Put(".gitattributes", "secrets/** filter=git-crypt\n"));
        kb.catch_up();
        assert!(kb.history().is_empty());
        assert!(kb.checkout.off_reason().unwrap().contains("secrets/"));
    }
}

#[test]
fn a_filter_still_counts_while_its_rules_are_only_in_the_index() {
    let mut kb = Kb::new();
    place(&kb.root, Put("data/.gitattributes", "key.md filter=git-crypt\n"));
    kb.git("add data");
    place(&kb.root, Remove("data/.gitattributes"));
    kb.write("key", &[Put("data/key.md", "plain")]);
    kb.catch_up();
    assert!(kb.history().is_empty());
}

#[test]
fn errors_hold_no_host_path() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/a.md", "a")]);
    fs::remove_dir_all(kb.root.join(".git")).unwrap();
    let error = kb.try_catch_up().unwrap_err();
    assert!(error.contains("'kb'") && !error.contains('/'), "{error}");
}
