//! Theorem S and S1 to S4 against exact errors, on small random problems.

use gtd_bounds::{Design, Measure, Method, residual_bound, rmspbe_bound};
use gtd_sim::{Analysis, Estimate, Model, Sampling, builtin};
use gtd_testkit::{ReferenceLearner, dot, is_close, make_seeded_config};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{build_model, convert_step};

/// On- and off-policy, and with more features than states too.
fn generate_models(features: std::ops::Range<usize>) -> impl Strategy<Value = Model> {
    (1..6_usize, features, 0.0..0.99, any::<bool>(), any::<u64>()).prop_map(
        |(states, d, gamma, is_on_policy, seed)| {
            let mut spec = builtin::random(states, 2, 3, d, seed);
            spec.gamma = gamma;
            if is_on_policy {
                spec.target = spec.behaviour.clone();
            }
            build_model(spec)
        },
    )
}

fn generate_methods() -> impl Strategy<Value = (&'static str, Method)> {
    select(vec![
        ("gtd", Method::Gtd),
        ("gtd2", Method::Gtd2),
        ("gtd2-mp", Method::Gtd2Mp),
    ])
}

fn generate_powers_of_ten(exponents: std::ops::Range<f64>) -> impl Strategy<Value = f64> {
    exponents.prop_map(|exponent| 10_f64.powf(exponent))
}

fn create_design(radius_theta: f64, radius_y: f64) -> Design {
    Design {
        alpha_theta: 1.0,
        alpha_y: 1.0,
        radius_theta,
        radius_y,
    }
}

fn project_vector(vector: Vec<f64>, radius: f64) -> Vec<f64> {
    let scale = (radius / dot(&vector, &vector).sqrt()).min(1.0);
    vector.into_iter().map(|x| x * scale).collect()
}

proptest! {
    #![proptest_config(make_seeded_config(400))]

    /// δ is so small that one violation in all these runs would count against the theorem.
    #[test]
    fn theorem_s_holds_for_any_step_sizes_and_radii(
        model in generate_models(1..6),
        (name, method) in generate_methods(),
        step_sizes in [generate_powers_of_ten(-4.0..0.5), generate_powers_of_ten(-4.0..0.5)],
        radii in [generate_powers_of_ten(-1.0..2.0), generate_powers_of_ten(-3.0..1.0)],
        step_count in generate_powers_of_ten(0.0..4.3).prop_map(f64::floor),
    ) {
        let design = Design { alpha_theta: step_sizes[0], alpha_y: step_sizes[1], ..create_design(radii[0], radii[1]) };
        let guarantee = Analysis::new(&model).unwrap().sound(method, 1e-5).guarantee_for(step_count, design).unwrap();
        let mut learner = ReferenceLearner::new(name, 0.0, &model.problem().initial_theta()).projected(radii[0], radii[1]);
        for step in model.steps(Sampling::Iid, 0, 0).unwrap().take(step_count as usize) {
            learner.step(convert_step(model.problem(), step), step_sizes[0], step_sizes[1]);
        }
        let errors = model.errors(method, &design, &Estimate { theta: learner.compute_mean_theta(), y: learner.compute_mean_y() });
        for measure in Measure::ALL {
            prop_assert!(errors[measure] <= guarantee.get_bound(measure).unwrap_or(f64::INFINITY), "{measure:?}");
        }
    }

    /// These hold at every point of the balls, and some with equality, so only rounding is allowed for.
    #[test]
    fn s1_to_s4_hold_at_any_point_with_its_true_gap(
        model in generate_models(1..6),
        (_, method) in generate_methods(),
        offsets in prop::collection::vec(-1.0..1.0_f64, 10),
        (distance, radius_y) in (generate_powers_of_ten(-2.0..1.0), generate_powers_of_ten(-3.0..2.0)),
    ) {
        let (sound, theta_star) = (Analysis::new(&model).unwrap().sound(method, 0.05), model.theta_star().unwrap());
        let theta = theta_star.iter().zip(&offsets).map(|(weight, offset)| weight + distance * offset).collect();
        let y = offsets[5..][..theta_star.len()].iter().map(|offset| offset * offsets[0].powi(8)).collect();
        let estimate = Estimate { theta: project_vector(theta, sound.radius_theta), y: project_vector(y, radius_y) };
        let errors = model.errors(method, &create_design(sound.radius_theta, radius_y), &estimate);
        let [gap, residual, rmspbe, value_error] = Measure::ALL.map(|measure| errors[measure]);
        let (holds, tau) = (|exact: f64, bound: f64| exact <= bound * (1.0 + 1e-8), sound.constants.tau);
        prop_assert!(holds(residual, residual_bound(gap, tau, radius_y).unwrap()), "S1");
        prop_assert!(holds(rmspbe, rmspbe_bound(method, gap, tau, model.nu(), radius_y).unwrap()), "S2");
        if model.rho_max() == 1.0 {
            prop_assert!(holds(value_error, sound.geometry.on_policy.unwrap().value_error(rmspbe).unwrap()), "S3");
        }
        let conditioning = sound.geometry.conditioning.unwrap();
        prop_assert!(holds(value_error, conditioning.value_error(residual, rmspbe).unwrap()), "S4");
    }
}

proptest! {
    #![proptest_config(make_seeded_config(40))]

    /// Each side is computed from the transitions or from A, b and C. With two features, C⁻¹ has a closed form.
    #[test]
    fn lemma_1_proposition_1_and_lemma_3_are_identities(seed in any::<u64>(), theta in prop::array::uniform2(-3.0..3.0)) {
        let model = build_model(builtin::random(5, 2, 3, 2, seed));
        let problem = model.problem();
        let c = model.c();
        let determinant = c[0][0] * c[1][1] - c[0][1] * c[1][0];
        let solve_c = |x: &[f64]| [c[1][1] * x[0] - c[0][1] * x[1], c[0][0] * x[1] - c[1][0] * x[0]].map(|x| x / determinant);
        let predict = |weights: &[f64]| -> Vec<f64> { (0..5).map(|state| dot(problem.features_of(state), weights)).collect() };
        let correlate = |values: &[f64]| [0, 1].map(|j| (0..5).map(|s| model.xi()[s] * problem.features_of(s)[j] * values[s]).sum::<f64>());
        let subtract = |left: &[f64], right: &[f64]| -> Vec<f64> { left.iter().zip(right).map(|(a, b)| a - b).collect() };
        let project = |values: &[f64]| predict(&solve_c(&correlate(values)));
        let apply_bellman = |values: &[f64]| {
            let mut result = vec![0.0; 5];
            for t in problem.transitions() {
                let probability = problem.get_spec().target[t.state as usize][t.action as usize] * t.probability;
                result[t.state as usize] += probability * (t.reward + problem.gamma() * values[t.next as usize]);
            }
            result
        };
        let estimate = predict(&theta);
        let residual: Vec<_> = model.a().iter().zip(model.b()).map(|(row, b)| b - dot(row, &theta)).collect();
        prop_assert!(is_close(&correlate(&subtract(&apply_bellman(&estimate), &estimate)), &residual, 1e-10), "Lemma 1");

        // At y = 0 the gap is the maximum of L over y.
        let point = Estimate { theta: theta.to_vec(), y: vec![0.0; 2] };
        let maximum = model.errors(Method::Gtd2, &create_design(9.0, 1e9), &point)[Measure::Gap];
        prop_assert!(is_close(&[maximum], &[dot(&residual, &solve_c(&residual)) / 2.0], 1e-9), "Proposition 1");

        let value: Vec<_> = model.value().into_iter().flatten().collect();
        let discounted_error = subtract(&apply_bellman(&value), &apply_bellman(&estimate));
        let left = subtract(&subtract(&value, &estimate), &project(&discounted_error));
        let right = subtract(&value, &subtract(&project(&value), &predict(&solve_c(&residual))));
        prop_assert!(is_close(&left, &right, 1e-9), "Lemma 3");
    }


    #[test]
    fn the_gap_matches_a_grid_search_of_the_balls(
        model in generate_models(2..3),
        (_, method) in generate_methods(),
        point in prop::array::uniform4(-0.7..0.7),
        radius_y in generate_powers_of_ten(-1.0..1.0),
    ) {
        let (a, b, c) = (model.a(), model.b(), model.c());
        let lagrangian = |theta: &[f64], y: &[f64]| {
            let m_y = if method == Method::Gtd { y.to_vec() } else { vec![dot(&c[0], y), dot(&c[1], y)] };
            (0..2).map(|i| y[i] * (b[i] - dot(&a[i], theta) - m_y[i] / 2.0)).sum::<f64>()
        };
        let list_disc_points = |radius: f64| {
            let to_polar = move |k: u32| (f64::from(k % 1000) * std::f64::consts::TAU / 1000.0, f64::from(k / 1000) / 200.0);
            (0..201_000).map(to_polar).map(move |(angle, fraction)| [angle.cos(), angle.sin()].map(|x| x * fraction * radius))
        };
        let estimate = Estimate { theta: point[..2].to_vec(), y: point[2..].iter().map(|x| x * radius_y).collect() };
        let maximum = list_disc_points(radius_y).map(|y| lagrangian(&estimate.theta, &y)).fold(f64::MIN, f64::max);
        let minimum = list_disc_points(1.0).map(|theta| lagrangian(&theta, &estimate.y)).fold(f64::MAX, f64::min);
        let gap = model.errors(method, &create_design(1.0, radius_y), &estimate)[Measure::Gap];
        prop_assert!(maximum - minimum <= gap * (1.0 + 1e-12) && gap <= (maximum - minimum) * 1.001, "{gap} {}", maximum - minimum);
    }
}
