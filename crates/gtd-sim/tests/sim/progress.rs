//! Progress reports and cancellation.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gtd_sim::compare::Compare;
use gtd_sim::shard::{Request, Shard};
use gtd_sim::verify::Verify;
use gtd_sim::{BoundFamily, Error, Model, Progress};

/// Cancels once `max_updates` updates have been reported.
#[derive(Default)]
struct UpdateCounter {
    expected: AtomicU64,
    completed: AtomicU64,
    max_updates: Option<u64>,
}

impl Progress for UpdateCounter {
    fn expect(&self, updates: u64) {
        self.expected.fetch_add(updates, Relaxed);
    }
    fn advance(&self, updates: u64) {
        self.completed.fetch_add(updates, Relaxed);
    }
    fn is_cancelled(&self) -> bool {
        self.max_updates
            .is_some_and(|maximum| self.completed.load(Relaxed) >= maximum)
    }
}

/// A verification and two sweeps of 3 runs, with the updates of each per step. A sweep runs its best setting twice.
fn create_requests(steps: u64) -> [(Request, u64); 3] {
    let model = Model::load("boyan").unwrap();
    let create_sweep = |name: &str| {
        let sweep = Compare::new(model.clone(), vec![name.parse().unwrap()]);
        Request::Compare(Box::new(Compare {
            alphas: vec![0.01, 0.02],
            steps,
            every: steps,
            runs: 3,
            ..sweep
        }))
    };
    let verify = Verify {
        families: vec![BoundFamily::Sound],
        steps: vec![steps],
        runs: 3,
        ..Verify::new(vec![model.clone()])
    };
    [
        (Request::Verify(verify), 9),
        (create_sweep("td"), 9),
        (create_sweep("lstd"), 6),
    ]
}

#[test]
fn reports_every_update_once() {
    for (request, updates_per_step) in create_requests(70_001) {
        let counter = UpdateCounter::default();
        request.run(&counter).unwrap();
        assert_eq!(
            [
                counter.expected.into_inner(),
                counter.completed.into_inner()
            ],
            [70_001 * updates_per_step; 2]
        );
    }
}

/// Without cancellation these runs would take hours.
#[test]
fn cancels_within_a_run_and_writes_no_shard() {
    for (request, _) in create_requests(1_000_000_000_000) {
        let create_counter = || UpdateCounter {
            max_updates: Some(1),
            ..Default::default()
        };
        assert!(matches!(
            request.run(&create_counter()),
            Err(Error::Cancelled)
        ));
        let directory = tempfile::TempDir::new().unwrap();
        let written = request.write_shard(
            Shard::new(0, 1).unwrap(),
            directory.path(),
            &create_counter(),
        );
        assert!(matches!(written, Err(Error::Cancelled)));
        assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
    }
}
