//! The formulas on plain numbers. `gtd-sim`'s tests compare them with reference values and exact errors.

use gtd_bounds::published::{self, Published, ValueConstants};
use gtd_bounds::{
    Assumption, Constants, Design, ErrorMoments, Family, Limits, Measure, Method, OnPolicy,
    RatioError, Reason, Sound, ToleranceLimit,
};

const LIMITS: Limits = Limits {
    features: 4,
    feature_max: 3.0,
    reward_max: 5.0,
    rho_max: 4.0,
    gamma: 0.5,
};

fn create_sound() -> Sound {
    Sound::from_limits(Method::Gtd2, &LIMITS, 10.0, 0.05).unwrap()
}

fn assert_near(actual: Result<f64, Reason>, expected: f64) {
    assert!(
        (actual.unwrap() / expected - 1.0).abs() < 1e-14,
        "{actual:?}, not {expected}"
    );
}

#[test]
fn lemma_2_differs_from_the_corrected_one_by_root_d() {
    let (printed, corrected) = (
        published::lemma2(&LIMITS).unwrap(),
        Constants::from_limits(Method::Gtd2, &LIMITS).unwrap(),
    );
    assert_eq!((printed.a, printed.b), (216.0, 60.0));
    assert_eq!(
        (corrected.max_a, corrected.max_b, corrected.max_m),
        (216.0, 120.0, 36.0)
    );
}

#[test]
fn the_printed_formulas_give_precomputed_values() {
    // This δ makes 8 + 2 ln(2/δ) equal 12.
    let delta = 2.0 / 2_f64.exp();
    assert_near(
        published::eq39(published::lemma2(&LIMITS).unwrap(), 8.0, 40.0, 2.0),
        1960.0,
    );
    assert_near(published::step(4.0, 20.0), 0.05);
    assert_near(published::eq40(3.0, 500.0, delta), 3.6);
    assert_near(
        published::proposition3(&LIMITS, 8.0, 40.0, 2.0, 500.0, delta),
        2352.0,
    );
    assert_near(published::eq43(8.0, 0.25, 9.0), 18.0);
    assert_near(published::lemma4(&LIMITS, 0.5), 2.0);

    let (approximation_error, lemma4_applies) = (0.5, Ok(()));
    let facts = ValueConstants {
        approximation_error,
        xi_max: 0.25,
        nu: 2.0,
        tau_c: 3.0,
        sigma_ama: 12.0,
        on_policy: true,
        lemma4_applies,
    };
    assert_near(published::proposition4(&LIMITS, &facts, 8.0, 9.0), 37.0);
    assert_near(published::proposition5(&LIMITS, &facts, 8.0, 9.0), 5.0);
    let failing = ValueConstants {
        on_policy: false,
        lemma4_applies: Err(Assumption::Kolter),
        ..facts
    };
    assert_eq!(
        published::proposition4(&LIMITS, &failing, 8.0, 9.0),
        Err(Assumption::OnPolicy.into())
    );
    assert_eq!(
        published::proposition5(&LIMITS, &failing, 8.0, 9.0),
        Err(Assumption::Kolter.into())
    );
}

#[test]
fn the_least_count_reaches_the_target_and_one_fewer_does_not() {
    for target in [1e6, 300.0, 1.0] {
        let plan = create_sound()
            .least_steps(Measure::Residual, target)
            .unwrap();
        assert!(plan.residual.unwrap() <= target);
        assert!(
            plan.steps == 1.0
                || create_sound()
                    .guarantee(plan.steps - 1.0)
                    .unwrap()
                    .residual
                    .unwrap()
                    > target
        );
    }
}

/// The residual's bound falls like 1/√n.
#[test]
fn counts_beyond_2_to_the_64_are_reported() {
    let [coarse, fine] = [1e-8, 1e-9].map(|target| {
        create_sound()
            .least_steps(Measure::Residual, target)
            .unwrap()
            .steps
    });
    assert!(coarse > 2_f64.powi(64) && (fine / coarse - 100.0).abs() < 0.01);
}

#[test]
fn a_failed_assumption_gives_its_reason_and_no_number() {
    let mut sound = create_sound();
    assert_eq!(
        sound.least_steps(Measure::Rmspbe, 0.1),
        Err(Assumption::KnownModel.into())
    );
    let narrow = Design {
        radius_theta: 9.0,
        ..sound.design(1e6).unwrap()
    };
    assert_eq!(
        sound.guarantee_for(1e6, narrow).unwrap().residual,
        Err(Assumption::FixedPointInBall.into())
    );

    (sound.geometry.nu, sound.geometry.on_policy) = (
        Ok(1.0),
        Ok(OnPolicy {
            gamma: 0.5,
            approximation_error: 0.25,
        }),
    );
    assert_eq!(
        sound.least_steps(Measure::ValueError, 0.4),
        Err(Reason::BelowFloor {
            target: 0.4,
            floor: 0.5
        })
    );
    assert!(sound.least_steps(Measure::ValueError, 0.6).is_ok());
    assert_eq!(
        OnPolicy {
            gamma: 1.0,
            approximation_error: 0.0
        }
        .value_error(0.1),
        Err(Assumption::Discounted.into())
    );
    let mirror_prox = Published::from_limits(Method::Gtd2Mp, &LIMITS, 10.0, 0.05).unwrap();
    assert_eq!(
        mirror_prox.guarantee(1e6),
        Err(Reason::NotPublished("GTD2-MP"))
    );
}

#[test]
fn rejects_numbers_out_of_range() {
    for bad in [f64::NAN, f64::INFINITY, -1.0, 0.0] {
        let results = [
            create_sound().guarantee(bad).err(),
            create_sound().least_steps(Measure::Gap, bad).err(),
            Sound::from_limits(Method::Gtd, &LIMITS, bad, 0.05).err(),
            Sound::from_limits(Method::Gtd, &LIMITS, 1.0, bad).err(),
            Sound::from_limits(
                Method::Gtd,
                &Limits {
                    rho_max: bad,
                    ..LIMITS
                },
                1.0,
                0.05,
            )
            .err(),
        ];
        assert!(
            results
                .iter()
                .all(|reason| matches!(reason, Some(Reason::OutOfRange { .. }))),
            "{results:?}"
        );
    }
}

#[test]
fn theorem_m_takes_the_smaller_of_its_two_terms() {
    let moments = ErrorMoments {
        bias: 3.0,
        variance: 16.0,
    };
    assert_near(moments.compute_bound(0.01), 43.0);
    assert_near(moments.compute_bound(0.64), 6.25);
    for (moments, delta) in [
        (moments, 0.0),
        (moments, 1.0),
        (
            ErrorMoments {
                variance: f64::NAN,
                ..moments
            },
            0.5,
        ),
    ] {
        assert!(matches!(
            moments.compute_bound(delta),
            Err(Reason::OutOfRange { .. })
        ));
    }
}

/// The expected counts are from binomial sums in exact rational arithmetic.
#[test]
fn tolerance_limits_have_the_exact_binomial_rank() {
    for (run_count, delta, beta, expected) in [
        (135, 0.05, 1e-3, 0),
        (400, 0.05, 1e-3, 7),
        (10_000, 0.05, 4e-5, 415),
        (50, 0.9, 1e-2, 39),
        (3_000, 0.5, 1e-3, 1_414),
    ] {
        assert_eq!(
            ToleranceLimit { delta, beta }.count_exceedances(run_count),
            Ok(expected)
        );
    }
    let limit = ToleranceLimit {
        delta: 0.05,
        beta: 1e-3,
    };
    for run_count in [0, 134] {
        assert_eq!(
            limit.count_exceedances(run_count),
            Err(Reason::TooFewRuns { run_count })
        );
    }
    assert!(matches!(
        ToleranceLimit { beta: 1.0, ..limit }.count_exceedances(400),
        Err(Reason::OutOfRange { .. })
    ));
}

#[test]
fn diverged_runs_count_as_the_largest_errors() {
    let compute_limit = |diverged_count: usize| {
        let mut errors: Vec<f64> = (1..=400).map(f64::from).collect();
        errors[..diverged_count].fill(-f64::NAN);
        ToleranceLimit {
            delta: 0.05,
            beta: 1e-3,
        }
        .compute_bound(&mut errors)
    };
    assert_eq!(
        [0, 7, 8].map(compute_limit),
        [Ok(393.0), Ok(400.0), Err(Reason::Diverged)]
    );
}

/// With these limits |δ| ≤ 5 + 1.5 × 6 × 10 = 95 on the ball, and √τ_C ≤ 6.
#[test]
fn estimated_ratios_shift_each_sound_bound_by_a_constant() {
    let mut exact = create_sound();
    exact.geometry.nu = Ok(1.0);
    let estimated = Sound {
        ratio_error: RatioError::from_limits(&LIMITS, 0.1).unwrap(),
        ..exact
    };
    let before = exact.guarantee(1e8).unwrap();
    let after = estimated.guarantee(1e8).unwrap();
    assert_near(after.rmspbe, before.rmspbe.unwrap() + 9.5);
    assert_near(after.residual, before.residual.unwrap() + 57.0);
    assert_near(
        Ok(after.gap),
        before.gap + 2.0 * 57.0 * before.design.radius_y,
    );
    assert!(
        estimated
            .least_steps(Measure::Rmspbe, 9.6)
            .unwrap()
            .rmspbe
            .unwrap()
            <= 9.6
    );
    assert!(matches!(
        estimated.least_steps(Measure::Rmspbe, 9.4),
        Err(Reason::BelowRatioFloor { .. })
    ));
}
