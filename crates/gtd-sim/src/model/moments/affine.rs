//! A rule's update at λ = 0 as an affine function of δ and u = φ·y, read from the rule itself.

use gtd_bounds::Assumption;
use gtd_core::Rule;
use gtd_core::rule::Signals;

/// The rows of [`AffineUpdate::coefficients`]: θ moves along φ and Δφ, and y along φ.
pub(super) const THETA_PHI: usize = 0;
pub(super) const THETA_DIFFERENCE: usize = 1;
pub(super) const Y_PHI: usize = 2;

/// The values of δ and u at which a rule must agree with its affine form. The large ones expose any clipping.
const PROBES: [[f64; 2]; 7] = [
    [0.3, -0.7],
    [-1.9, -0.4],
    [-2e-7, 3e-7],
    [41.0, 23.0],
    [-3e5, 7e5],
    [5e30, -2e30],
    [-4e30, 3e30],
];

/// One outcome's update: y decays by `y_decay × y`, and each row of `coefficients` times (Δφ·θ, φ·y, 1) is the
/// multiple of that row's vector that is added.
#[derive(Clone, Copy, Debug)]
pub(super) struct AffineUpdate {
    pub coefficients: [[f64; 3]; 3],
    pub y_decay: f64,
}

/// The inner products of an outcome's φ and Δφ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gram {
    pub phi_phi: f64,
    pub phi_difference: f64,
    pub difference_difference: f64,
}

/// A rule with its type erased.
pub(crate) struct AffineRule<'a> {
    /// From ρ, δ and u to the three multiples and y's decay, before the step sizes.
    evaluate: Box<dyn Fn(f64, f64, f64) -> [f64; 4] + 'a>,
    pub(super) uses_y: bool,
    pub(super) uses_midpoint: bool,
}

impl<'a> AffineRule<'a> {
    pub fn new<R: Rule + 'a>(rule: R) -> Result<Self, Assumption> {
        // At λ = 0 the trace is ρφ.
        let evaluate = move |rho: f64, td_error: f64, phi_y: f64| {
            let d = rule.direction(Signals {
                td_error,
                phi_y,
                trace_y: rho * phi_y,
                rho,
                lambda: 0.0,
            });
            [
                d.theta_phi + rho * d.theta_trace,
                d.theta_difference,
                d.y_phi + rho * d.y_trace,
                d.y_decay.unwrap_or(0.0),
            ]
        };
        let (uses_y, uses_midpoint) = (R::USES_Y && rule.uses_y(), rule.uses_midpoint());
        (!rule.is_emphatic())
            .then(|| Self {
                evaluate: Box::new(evaluate),
                uses_y,
                uses_midpoint,
            })
            .ok_or(Assumption::Stateless)
    }

    /// The update at unit step sizes, for θ measured from a centre at which the TD error is `td_error`, and with θ and
    /// y in multiples of `unit`.
    pub(super) fn extract_update(
        &self,
        rho: f64,
        td_error: f64,
        unit: f64,
    ) -> Result<AffineUpdate, Assumption> {
        let [origin, along_td_error, along_phi_y] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]
            .map(|[td_error, u]| (self.evaluate)(rho, td_error, u));
        let slopes: [[f64; 2]; 3] = std::array::from_fn(|row| {
            [
                along_td_error[row] - origin[row],
                along_phi_y[row] - origin[row],
            ]
        });
        let matches_probe = |&[td_error, u]: &[f64; 2]| {
            let actual = (self.evaluate)(rho, td_error, u);
            let matches_row = |row: usize| {
                let terms = [origin[row], slopes[row][0] * td_error, slopes[row][1] * u];
                let scale = terms.iter().map(|term| term.abs()).sum::<f64>()
                    + 1e-4 * rho * (td_error.abs() + u.abs());
                (actual[row] - terms.iter().sum::<f64>()).abs() <= 1e-10 * scale
            };
            (0..3).all(matches_row) && actual[3] == origin[3]
        };
        if !PROBES.iter().all(matches_probe) {
            return Err(Assumption::Affine);
        }
        let coefficients = std::array::from_fn(|row| {
            [
                -slopes[row][0],
                slopes[row][1],
                (origin[row] + slopes[row][0] * td_error) / unit,
            ]
        });
        Ok(AffineUpdate {
            coefficients,
            y_decay: origin[3],
        })
    }
}

impl AffineUpdate {
    pub fn apply_step_sizes(mut self, alpha_theta: f64, alpha_y: f64) -> Self {
        for (row, step_size) in [
            (THETA_PHI, alpha_theta),
            (THETA_DIFFERENCE, alpha_theta),
            (Y_PHI, alpha_y),
        ] {
            self.coefficients[row] = self.coefficients[row].map(|x| x * step_size);
        }
        Self {
            y_decay: self.y_decay * alpha_y,
            ..self
        }
    }

    /// The same direction evaluated at the midpoint: G + G².
    pub fn compose_midpoint(self, gram: Gram) -> Self {
        let Self {
            coefficients: k,
            y_decay,
        } = self;
        let compute_coefficient = |row: usize, input: usize| {
            // How the first step changes Δφ·θ and φ·y.
            let theta_change = gram.phi_difference * k[THETA_PHI][input]
                + gram.difference_difference * k[THETA_DIFFERENCE][input];
            let y_change = gram.phi_phi * k[Y_PHI][input] - if input == 1 { y_decay } else { 0.0 };
            let retained = if row == Y_PHI { 1.0 - y_decay } else { 1.0 };
            retained * k[row][input] + k[row][0] * theta_change + k[row][1] * y_change
        };
        let coefficients =
            std::array::from_fn(|row| std::array::from_fn(|input| compute_coefficient(row, input)));
        Self {
            coefficients,
            y_decay: y_decay * (1.0 - y_decay),
        }
    }

    /// An upper bound on the norm of the update's linear part.
    pub fn bound_norm(&self, gram: Gram) -> f64 {
        let (phi, difference) = (gram.phi_phi.sqrt(), gram.difference_difference.sqrt());
        let rows = self.coefficients.iter().zip([phi, difference, phi]);
        rows.map(|(row, length)| length * (row[0].abs() * difference + row[1].abs() * phi))
            .sum::<f64>()
            + self.y_decay.abs()
    }
}
