//! `gate_check`: validation, lint and open contradictions in one verdict.

use cartographer_schemas::Failure;
use cartographer_schemas::tools::checks::{GateCheck, GateReport, Lint, Severity};
use cartographer_schemas::tools::window;

use super::claims;
use super::lint::{Inspection, Linter};
use super::report::{ITEMS_MAX, Scope};
use super::validate::Validator;

/// Runs the three checks. Neither the floor nor the offset changes the verdict.
pub fn check(
    validator: &Validator,
    linter: &Linter,
    inspection: Inspection,
    args: GateCheck,
) -> Result<GateReport, Failure> {
    let wiki = inspection.wiki;
    let severity_min = args.lint.severity_min.or(Some(Severity::Warning));
    let (changed_ids, args) = (args.changed_ids, Lint { severity_min, ..args.lint });
    let blocking = claims::blocking(wiki, &changed_ids)?;
    let errors = validator.errors(wiki, &Scope::new(wiki, &args.scope)?)?;
    let lint = linter.lint(inspection, &args)?;
    let has_lint_error = lint.tally.counts_by_severity.contains_key(&Severity::Error);
    let pass = errors.is_empty() && blocking.is_empty() && !has_lint_error;
    let (errors, errors_cut) = window(errors, args.offset, ITEMS_MAX);
    let (blocking, blocking_cut) = window(blocking, args.offset, ITEMS_MAX);
    Ok(GateReport {
        pass,
        validation_errors: errors.into_iter().map(Into::into).collect(),
        lint_findings: lint.findings,
        gate_blockers: blocking.iter().map(|file| claims::blocker(wiki, file)).collect(),
        lint_count: lint.count,
        tally: lint.tally,
        cut: [errors_cut, lint.cut, blocking_cut].into_iter().flatten().max_by_key(|it| it.total),
    })
}
