//! Secrets here are made up at run time, so that no scanner finds one in this file.

use cartographer_schemas::Code;

use crate::text::{mask_credentials, reject_new_credentials};

fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn key(label: &str, inside: &str) -> String {
    format!("-----BEGIN {label}-----\n{inside}\n-----END {label}-----")
}

#[test]
fn tokens_are_refused_without_an_echo_and_masked() {
    for (prefix, secret, kind) in [
        ("ghp_", random(36), "GitHub token"),
        ("glpat-", random(20), "GitLab token"),
        ("AKIA", random(16).to_uppercase(), "AWS access key"),
        ("xoxb-", format!("2048-4096-{}", random(24)), "Slack token"),
        ("sk_live_", random(24), "Stripe key"),
        ("sk-", random(48), "OpenAI key"),
        ("sk-ant-api03-", random(95), "Anthropic key"),
        ("AIza", random(35), "Google API key"),
        ("npm_", random(36), "npm token"),
        ("pypi-AgE", random(90), "PyPI token"),
        ("AGE-SECRET-KEY-1", random(58).to_uppercase(), "age secret key"),
    ] {
        let text = format!("One\nUse {prefix}{secret}.");
        let failure = reject_new_credentials("", &text).unwrap_err();
        assert_eq!(failure.code, Code::CredentialDetected);
        assert!(failure.message.contains(kind) && failure.message.contains("line 2"));
        assert!(!failure.to_text().contains(&secret[..8]));
        assert_eq!(mask_credentials(&text), format!("One\nUse [masked {kind}]."));
    }
}

#[test]
fn private_keys_are_found_however_they_are_laid_out() {
    let material = format!("{}\n{}\n{}==", random(64), random(65), random(10));
    for text in [
        key("OPENSSH PRIVATE KEY", &material),
        key("PGP PRIVATE KEY BLOCK", &format!("Comment: mine\n\n{material}")),
        key("RSA PRIVATE KEY", &material).replace('\n', "\r\n>   "),
        key("PRIVATE KEY", &material).replace('\n', "\\n"),
        format!("-----BEGIN EC PRIVATE KEY-----\n{material}"),
    ] {
        assert!(reject_new_credentials("", &text).is_err(), "{text}");
        let masked = mask_credentials(&text);
        assert!(masked.starts_with("[masked private key]"));
        assert!(material.lines().all(|line| !masked.contains(line)), "{masked}");
    }
}

#[test]
fn documentation_passes() {
    for text in [
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!("ghp_{}", "x".repeat(36)),
        format!("sk-ant-api03-{}", "0".repeat(90)),
        format!("task-{}", random(48)),
        "sk-ant-keys-are-rotated-by-the-platform-team-every-quarter".to_owned(),
        key("RSA PRIVATE KEY", "..."),
        key("RSA PRIVATE KEY", &format!("{}...", random(50))),
        key("CERTIFICATE", &random(64)),
        key("PUBLIC KEY", &random(64)),
        format!(
            "`-----BEGIN PRIVATE KEY-----` is read since {}.",
            "3f786850e387550fdab8".repeat(2)
        ),
    ] {
        assert_eq!(reject_new_credentials("", &text), Ok(()), "{text}");
        assert_eq!(mask_credentials(&text), text);
    }
}

#[test]
fn only_credentials_new_to_the_page_are_refused() {
    let old = format!("ghp_{}\n{}", random(36), key("PRIVATE KEY", &random(64)));
    assert_eq!(reject_new_credentials(&old, &old.replace('\n', "\r\n  ")), Ok(()));
    let failure = reject_new_credentials(&old, &format!("{old}\nghp_{}", random(37))).unwrap_err();
    assert_eq!(failure.details["line"], 5);
}
