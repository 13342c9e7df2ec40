//! Two environments with numeric states, and the draws that the families need.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

pub type Rng = ChaCha8Rng;

/// A standard normal number, by Box and Muller's method.
pub fn draw_normal(rng: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

/// 1 with this probability, and otherwise 0.
pub fn draw_flag(rng: &mut Rng, probability: f64) -> f64 {
    f64::from(rng.random_bool(probability))
}

pub fn draw_index(rng: &mut Rng, probabilities: &[f64]) -> usize {
    let mut remaining = rng.random::<f64>();
    let is_drawn = |probability: &f64| {
        remaining -= probability;
        remaining < 0.0
    };
    probabilities.iter().position(is_drawn).unwrap_or(0)
}

/// The cart's position and velocity, and the pole's angle and angular velocity (Barto, Sutton and Anderson, 1983).
pub struct CartPole(pub [f64; 4]);

impl CartPole {
    pub fn reset(rng: &mut Rng) -> Self {
        Self([(); 4].map(|()| rng.random_range(-0.05..0.05)))
    }

    /// Returns whether the episode terminates. Every step pays 1.
    pub fn step(&mut self, pushes_right: bool) -> bool {
        let [position, velocity, angle, spin] = self.0;
        let (sine, cosine) = angle.sin_cos();
        let push = (if pushes_right { 10.0 } else { -10.0 } + 0.05 * spin * spin * sine) / 1.1;
        let angular =
            (9.8 * sine - cosine * push) / (0.5 * (4.0 / 3.0 - 0.1 * cosine * cosine / 1.1));
        let linear = push - 0.05 * angular * cosine / 1.1;
        self.0 = [
            position + 0.02 * velocity,
            velocity + 0.02 * linear,
            angle + 0.02 * spin,
            spin + 0.02 * angular,
        ];
        self.0[0].abs() > 2.4 || self.0[2].abs() > 0.2095
    }
}

/// A participant's activity, fatigue from prompts, and mood, in a mobile health trial that never terminates.
pub struct Trial(pub [f64; 3]);

impl Trial {
    pub fn reset(rng: &mut Rng) -> Self {
        Self([0.7, 0.3, 0.7].map(|deviation| deviation * draw_normal(rng)))
    }

    /// Returns the reward. `dose` is 1 for a prompt, and 0 for none.
    pub fn step(&mut self, rng: &mut Rng, dose: f64) -> f64 {
        let [activity, fatigue, mood] = self.0;
        let effect = dose * (1.2 - 0.9 * fatigue.tanh() + 0.3 * mood);
        self.0 = [
            0.6 * activity + 0.4 * effect + 0.5 * draw_normal(rng),
            0.85 * fatigue + 0.3 * dose + 0.15 * draw_normal(rng),
            0.7 * mood - 0.1 * fatigue + 0.5 * draw_normal(rng),
        ];
        self.0[0] - 0.2 * fatigue * fatigue + 0.5 * draw_normal(rng)
    }
}
