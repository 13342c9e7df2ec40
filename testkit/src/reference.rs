//! Every rule as a textbook loop over whole vectors. It shares no code with the library.

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[derive(Clone, Copy)]
pub struct ReferenceTransition<'a> {
    pub phi: &'a [f64],
    pub reward: f64,
    pub next_phi: &'a [f64],
    pub discount: f64,
    pub rho: f64,
    /// μ, which only `tree-backup` and `abtd` read. π is ρμ.
    pub behaviour_probability: f64,
}

/// A mean of iterates, weighted by their step sizes.
#[derive(Clone)]
struct WeightedMean {
    sums: Vec<f64>,
    total_weight: f64,
}

impl WeightedMean {
    fn add_iterate(&mut self, iterate: &[f64], weight: f64) {
        self.sums
            .iter_mut()
            .zip(iterate)
            .for_each(|(sum, value)| *sum += weight * value);
        self.total_weight += weight;
    }

    fn compute_mean(&self) -> Vec<f64> {
        self.sums
            .iter()
            .map(|sum| sum / self.total_weight)
            .collect()
    }
}

#[derive(Clone)]
pub struct ReferenceLearner {
    pub theta: Vec<f64>,
    pub y: Vec<f64>,
    name: String,
    parameter: Option<f64>,
    lambda: f64,
    radius_theta: f64,
    radius_y: f64,
    mean_theta: WeightedMean,
    mean_y: WeightedMean,
    /// z, where e = ρz.
    trace: Vec<f64>,
    /// The factor on z in the next step; 0 at the start of an episode.
    trace_decay: f64,
    /// F − 1 in the next step; 0 at the start of an episode.
    follow_on: f64,
}

impl ReferenceLearner {
    /// `algorithm` is `name` or `name:parameter=value`.
    pub fn new(algorithm: &str, lambda: f64, theta: &[f64]) -> Self {
        let zeros = vec![0.0; theta.len()];
        let mean = WeightedMean {
            sums: zeros.clone(),
            total_weight: 0.0,
        };
        Self {
            theta: theta.to_vec(),
            y: zeros.clone(),
            name: algorithm.split(':').next().unwrap().into(),
            parameter: algorithm
                .split_once('=')
                .map(|(_, value)| value.parse().unwrap()),
            lambda,
            radius_theta: f64::INFINITY,
            radius_y: f64::INFINITY,
            mean_theta: mean.clone(),
            mean_y: mean,
            trace: zeros,
            trace_decay: 0.0,
            follow_on: 0.0,
        }
    }

    pub fn projected(self, radius_theta: f64, radius_y: f64) -> Self {
        Self {
            radius_theta,
            radius_y,
            ..self
        }
    }

    pub fn compute_mean_theta(&self) -> Vec<f64> {
        self.mean_theta.compute_mean()
    }

    pub fn compute_mean_y(&self) -> Vec<f64> {
        self.mean_y.compute_mean()
    }

    pub fn end_episode(&mut self) {
        (self.trace_decay, self.follow_on) = (0.0, 0.0);
    }

    /// Updates θ with step size `alpha` and y with `beta`, and returns the TD error.
    pub fn step(&mut self, transition: ReferenceTransition<'_>, alpha: f64, beta: f64) -> f64 {
        let ReferenceTransition {
            phi,
            reward,
            next_phi,
            discount,
            rho,
            ..
        } = transition;
        let follow_on = self.follow_on + 1.0;
        let emphasis = if self.name == "etd" {
            self.lambda + (1.0 - self.lambda) * follow_on
        } else {
            1.0
        };
        self.trace
            .iter_mut()
            .zip(phi)
            .for_each(|(z, x)| *z = self.trace_decay * *z + emphasis * x);
        self.trace_decay = discount * self.compute_trace_decay(transition);
        self.follow_on = if discount > 0.0 {
            self.parameter.unwrap_or(discount) * rho * follow_on
        } else {
            0.0
        };

        self.mean_theta.add_iterate(&self.theta, alpha);
        self.mean_y.add_iterate(&self.y, beta);
        let td_error = reward + discount * dot(next_phi, &self.theta) - dot(phi, &self.theta);
        let (theta, y) = self.compute_step(&self.theta, &self.y, transition, alpha, beta);
        (self.theta, self.y) = if self.name.ends_with("-mp") {
            self.compute_step(&theta, &y, transition, alpha, beta)
        } else {
            (theta, y)
        };
        td_error
    }

    /// The factor on z in the next step, without the discount.
    fn compute_trace_decay(
        &self,
        ReferenceTransition {
            rho,
            behaviour_probability: mu,
            ..
        }: ReferenceTransition<'_>,
    ) -> f64 {
        let (lambda, pi) = (self.lambda, rho * mu);
        match self.name.as_str() {
            "vtrace" => lambda * rho.min(1.0),
            "tree-backup" => lambda * pi,
            "abtd" => {
                let psi = 2.0 * lambda
                    + (2.0 * lambda - 1.0).max(0.0) * (self.parameter.unwrap_or(2.0) - 2.0);
                psi.min(1.0 / pi.max(mu)) * pi
            }
            _ => lambda * rho,
        }
    }

    /// The current θ and y, updated along the direction evaluated at `theta` and `y`, then projected.
    fn compute_step(
        &self,
        theta: &[f64],
        y: &[f64],
        ReferenceTransition {
            phi,
            reward,
            next_phi: next,
            discount: gamma,
            rho,
            ..
        }: ReferenceTransition<'_>,
        alpha: f64,
        beta: f64,
    ) -> (Vec<f64>, Vec<f64>) {
        let (delta, u) = (
            reward + gamma * dot(next, theta) - dot(phi, theta),
            dot(phi, y),
        );
        let correction = gamma * (1.0 - self.lambda) * rho * dot(&self.trace, y);
        let (name, kappa) = (self.name.as_str(), self.parameter.unwrap_or(1.0));
        let compute_weights = |j: usize| {
            let e = rho * self.trace[j];
            let (theta_direction, y_direction) = match name {
                "gtd" | "gtd-mp" => (
                    rho * u * (phi[j] - gamma * next[j]),
                    rho * delta * phi[j] - y[j],
                ),
                "gtd2" | "gtd2-mp" => (
                    rho * u * phi[j] - correction * next[j],
                    delta * e - u * phi[j],
                ),
                "td" | "etd" | "vtrace" | "tree-backup" | "abtd" => (delta * e, 0.0),
                "tdc" => (delta * e - correction * next[j], delta * e - u * phi[j]),
                "tdrc" => (
                    delta * e - correction * next[j],
                    delta * e - u * phi[j] - kappa * y[j],
                ),
                other => panic!("unknown rule `{other}`"),
            };
            (
                self.theta[j] + alpha * theta_direction,
                self.y[j] + beta * y_direction,
            )
        };
        let (theta, y) = (0..phi.len()).map(compute_weights).unzip();
        (
            project_on_ball(theta, self.radius_theta),
            project_on_ball(y, self.radius_y),
        )
    }
}

fn project_on_ball(weights: Vec<f64>, radius: f64) -> Vec<f64> {
    let factor = (radius / dot(&weights, &weights).sqrt()).min(1.0);
    weights.into_iter().map(|weight| weight * factor).collect()
}
