//! Runs the simulation, and shows that it notices what it should.

use cartographer_engine::access::Class;
use cartographer_schemas::tools::{NoArguments, Text};
use cartographer_schemas::{Code, Failure};

use super::*;
use crate::tools::Tool;

/// On a single thread, parallel work happens in one order. `None` means that a check failed.
fn run(seed: u64, omission: Option<Omission>) -> Option<String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        pool.install(|| simulate(seed, omission))
    }));
    outcome.inspect_err(|_| println!("repeat this failure with SIMULATION_SEED={seed}")).ok()
}

#[test]
fn crashes_and_disk_faults_lose_nothing() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let count = number("SIMULATED_CRASHES").unwrap_or(500) / CRASHES_PER_SEED;
    let seeds = number("SIMULATION_SEED").map_or(0..count, |seed| seed..seed + 1);
    let (seeds, failed) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let work = || {
        std::iter::from_fn(|| seeds.lock().next())
            .filter(|seed| run(*seed, None).is_none())
            .for_each(|seed| failed.lock().push(seed))
    };
    std::thread::scope(|scope| {
        (0..rayon::current_num_threads()).for_each(|_| _ = scope.spawn(work))
    });
    let failed = failed.into_inner();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_seed_repeats_exactly() {
    assert_eq!(run(1, None).unwrap(), run(1, None).unwrap());
    assert_ne!(run(1, None), run(2, None));
}

#[test]
fn the_simulation_fails_without_a_sync_or_the_check_before_replacing() {
    for omission in [Omission::FileSync, Omission::FolderSync, Omission::CheckBeforeReplacing] {
        assert!(
            (0..20).any(|seed| run(seed, Some(omission)).is_none()),
            "{omission:?} went unnoticed"
        );
    }
}

#[test]
fn a_panic_fails_its_own_call_only() {
    let mut world = World::new(0);
    let kb = world.open().unwrap();
    let faulty = Tool::write(
        "faulty",
        Class::WholeKb,
        "",
        |call, NoArguments {}| -> Result<Text, Failure> {
            call.draft.put("data/half.md", "half")?;
            panic!("a bug")
        },
    );
    let failure = kb.call_tool(Some(&faulty), request("faulty", json!({}))).unwrap_err();
    assert_eq!((failure.code, failure.operation_performed), (Code::Internal, Some(false)));
    world.write(&kb);
    assert!(kb.wiki().file("data/half.md").is_none() && kb.wiki().files().len() > 2);
}
