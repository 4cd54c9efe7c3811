use crate::text::{Document, Link, LinkStyle, frontmatter_links, has_anchor, scan};

pub fn links(file: &str) -> Vec<Link> {
    let document = Document::parse(file);
    [frontmatter_links(&document), scan(&document).links].concat()
}

fn targets(file: &str) -> Vec<String> {
    links(file).into_iter().map(|link| link.target).collect()
}

/// Points every link at `target`, and checks that each then reads as that.
#[track_caller]
fn retarget(file: &str, target: &str) -> String {
    let (links, mut moved) = (links(file), file.to_owned());
    for link in links.iter().rev() {
        moved.replace_range(link.span.clone(), &link.spell(file, target));
    }
    assert_eq!(targets(&moved), vec![target; links.len()], "{moved}");
    moved
}

#[test]
fn every_form_is_found_and_rewritten_in_its_own_style() {
    for form in [
        "[[@]] [[ @ #s|name service]] ![[@]] ![[@|300]] [[@#^block]]",
        "|a|b|\n|-|-|\n|[[@\\|label]]|[x](@)|",
        "|a|b|\n|-|-|\n|[[@|label]]|[x](@)|",
        "[a](@ \"t](x)\") [c](<@>) []( @#f ) ![i](@?raw=1) [`](x)`](@)",
        "[![i](@)](@) [a [b] \\](c)](@) [**b**](@ 't') [a\\\\](@)",
        "[r] [t][r] ![u][]\n\n[r]: @\n[u]: <@#f> \"t\"\n[un\\]:used]:\n  @",
        "> [a](\r\n> @)\r\n>\r\n> [r]:\r\n> @",
        "[[1]](@) and [^n]\n\n[^n]: [[@]]",
        "From $5 ([a](@)) to US$6",
        "---\nup: \"[[@]]\"\nsee:\n  - '[[@|x]] and [[@#s]]'\n  - [[@]]\nm: |\n  [[@]]\n---\n[[@]]",
    ] {
        let file = form.replace('@', "ops/dns.md");
        assert_eq!(targets(&file), vec!["ops/dns.md"; form.matches('@').count()], "{file}");
        assert_eq!(retarget(&file, "../net/é"), form.replace('@', "../net/é"));
    }
}

#[test]
fn code_math_comments_and_urls_hold_no_links() {
    for file in [
        "`[[ops/ghost]]` and `[a](b)`",
        "```sh\n[[ -f x ]]\n[[servers]]\n```\n\n    [a](b)",
        "$f[a](b)$ and\n\n$$\n[[a]]\n$$",
        "<!-- [[a]] -->\n\ntext <!-- [a](b) -->",
        "[a](https://x.org/b.md) [b](mailto:a@b) [c](//x.org) <ftp://x> [[https://x.org]] [d]()",
        "[[1]](https://x.org/a_(b)) [[2]]\n\n[2]: https://x.org",
        "\\[[a]] [[]] [[ ]] [[a\nb]] [[1, 2], [3, 4]]",
        "Text[^1]\n\n[^1]: Word",
        "|a|\n|-|\n|`[[a]]`|",
        "---\na: 1 # [[comment]]\n'[[key]]': [[1, 2]]\n---\n",
    ] {
        assert_eq!(targets(file), [""; 0], "{file}");
    }
}

#[test]
fn a_link_knows_its_line_fragment_and_kind() {
    let file =
        "\u{feff}---\r\na: 1\r\n---\r\n[[ops/dns#Nope]]\r\n![i][r] [s](#a%20b)\r\n\r\n[r]: x.png";
    let links = links(file);
    let facts =
        links.iter().map(|it| (it.style, it.embed, &*it.target, it.fragment.as_deref(), it.line));
    let expected = [
        (LinkStyle::Wiki, false, "ops/dns", Some("Nope"), 4),
        (LinkStyle::Markdown, false, "", Some("a b"), 5),
        (LinkStyle::Markdown, true, "x.png", None, 7),
    ];
    assert_eq!(facts.collect::<Vec<_>>(), expected);
}

#[test]
fn targets_are_decoded_and_encoded() {
    let file = "[a](a%20b.md) [b](<a b.md>) [c](a\\_(b)&amp;&#99;.md#f) [d](%C3%A9.md) [e](5%.md)";
    assert_eq!(targets(file), ["a b.md", "a b.md", "a_(b)&c.md", "é.md", "5%.md"]);
    let moved =
        "[a](é%20%28.md) [b](<é (.md>) [c](é%20%28.md#f) [d](%C3%A9%20%28.md) [e](é%20%28.md)";
    assert_eq!(retarget(file, "é (.md"), moved);
    retarget(file, "a:b#c?%41&amp;<\\>.md");
    let yaml = "---\na: '[[it''s]]'\nb: \"[[caf\\u00e9]]\"\n---\n";
    assert_eq!(targets(yaml), ["it's", "café"]);
    retarget(yaml, "Bayes' \"rule\"");
}

#[test]
fn anchors_satisfy_github_obsidian_and_hugo() {
    let body = "Setext\n---\n# The `Café` &amp; *Bar*! {#own-id}\n> ## Again\n## Again\n## C# 入门
<a name=\"by_name\"></a> <b ID='by-id'>\n\nA block ^a1b2\n\n```\n# Code\n```";
    let scan = scan(&Document::parse(body));
    assert_eq!(scan.first_h1.as_deref(), Some("The Café & Bar!"));
    for fragment in [
        "setext",
        "the-café--bar",
        "The Cafe\u{301} & Bar",
        "own-id",
        "again-1",
        "c-入门",
        "C# 入门",
        "Setext#Again",
        "by_name",
        "by-id",
        "^a1b2",
        "top",
        "L3-L9",
        ":~:text=x",
    ] {
        assert!(has_anchor(&scan.anchors, fragment), "{fragment}");
    }
    for fragment in ["Nope", "again-2", "code", "Setext#Nope"] {
        assert!(!has_anchor(&scan.anchors, fragment), "{fragment}");
    }
}
