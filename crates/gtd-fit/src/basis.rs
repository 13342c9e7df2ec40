//! Features built from raw observations.

use std::f64::consts::PI;
use std::str::FromStr;

use serde::Serialize;

use crate::error::Error;
use crate::limits::MAX_BASIS_FEATURES;

/// An expansion of the numeric columns. Each column is scaled by its range in the log, a column that does not vary is
/// left out, and a constant is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The columns themselves, scaled to [−1, 1].
    Linear,
    /// Every monomial of the columns, scaled to [−1, 1], up to this total degree.
    Polynomial(u32),
    /// cos(π c·x) for the columns x, scaled to [0, 1], and every integer vector c with entries from 0 to this order
    /// (Konidaris, Osentoski and Thomas, 2011).
    Fourier(u32),
}

impl FromStr for Basis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower_case = text.trim().to_lowercase();
        let (name, order) = lower_case
            .split_once(':')
            .map_or((&*lower_case, None), |(name, order)| (name, Some(order)));
        match (name, order.map(|order| order.trim().parse())) {
            ("linear", None) => Ok(Self::Linear),
            ("polynomial", Some(Ok(order @ 1..))) => Ok(Self::Polynomial(order)),
            ("fourier", Some(Ok(order @ 1..))) => Ok(Self::Fourier(order)),
            _ => Err(Error::InvalidOption {
                name: "basis",
                value: format!("`{text}`"),
                expected: "linear, polynomial:K or fourier:K, with K at least 1",
            }),
        }
    }
}

impl Basis {
    fn get_order(self) -> u32 {
        if let Self::Polynomial(order) | Self::Fourier(order) = self {
            order
        } else {
            1
        }
    }

    /// The number of features for `column_count` varying columns, if that is within the limit.
    pub(crate) fn count_features(self, column_count: usize) -> Result<usize, Error> {
        let order = f64::from(self.get_order());
        let feature_count = match self {
            Self::Fourier(_) => (order + 1.0).powf(column_count as f64),
            _ => (1..=column_count)
                .map(|k| (order + k as f64) / k as f64)
                .product::<f64>()
                .round(),
        };
        if feature_count > MAX_BASIS_FEATURES as f64 {
            return Err(Error::BasisTooLarge {
                column_count,
                feature_count,
            });
        }
        Ok(feature_count as usize)
    }
}

/// The range of a column that a [`Basis`] expands.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FeatureScale {
    /// The column.
    pub name: String,
    /// Its least value in the log.
    pub low: f64,
    /// Its largest value in the log.
    pub high: f64,
    #[serde(skip)]
    pub(crate) index: usize,
}

/// A feature that is an earlier one times the factor of one column: x for monomials, and exp(iπx) for cosines.
struct Term {
    parent: usize,
    column: usize,
}

/// A basis over columns whose ranges are known.
pub struct Expansion {
    is_fourier: bool,
    pub scales: Vec<FeatureScale>,
    /// The features after the constant.
    terms: Vec<Term>,
    pub feature_names: Vec<String>,
}

impl Expansion {
    pub fn new(basis: Basis, scales: Vec<FeatureScale>) -> Result<Self, Error> {
        basis.count_features(scales.len())?;
        let is_fourier = matches!(basis, Basis::Fourier(_));
        // Each feature's (column, exponent) pairs. Extending only the last column or a later one lists each once.
        let (mut exponents, mut terms, mut parent) =
            (vec![Vec::<(usize, u32)>::new()], Vec::new(), 0);
        while parent < exponents.len() {
            for column in exponents[parent].last().map_or(0, |last| last.0)..scales.len() {
                let mut child = exponents[parent].clone();
                match child.last_mut() {
                    Some(last) if last.0 == column => last.1 += 1,
                    _ => child.push((column, 1)),
                }
                let degrees = child.iter().map(|entry| entry.1);
                if (if is_fourier {
                    degrees.max().unwrap_or(0)
                } else {
                    degrees.sum()
                }) > basis.get_order()
                {
                    continue;
                }
                exponents.push(child);
                terms.push(Term { parent, column });
            }
            parent += 1;
        }
        let format_name = |exponents: &Vec<(usize, u32)>| {
            let factors = exponents.iter().map(|&(column, exponent)| {
                match (&scales[column].name, exponent) {
                    (name, 1) => name.clone(),
                    (name, _) if is_fourier => format!("{exponent} {name}"),
                    (name, _) => format!("{name}^{exponent}"),
                }
            });
            match factors.collect::<Vec<_>>() {
                factors if factors.is_empty() => "constant".to_owned(),
                factors if is_fourier => format!("cos(pi ({}))", factors.join(" + ")),
                factors => factors.join(" * "),
            }
        };
        let feature_names = exponents.iter().map(format_name).collect();
        Ok(Self {
            is_fourier,
            scales,
            terms,
            feature_names,
        })
    }

    /// Appends the features of one observation. `scratch` holds complex numbers, and is reused between calls.
    pub fn expand(
        &self,
        observation: &[f64],
        scratch: &mut Vec<[f64; 2]>,
        features: &mut Vec<f64>,
    ) {
        scratch.clear();
        scratch.extend(self.scales.iter().map(|scale| {
            let unit = (observation[scale.index] - scale.low) / (scale.high - scale.low);
            if self.is_fourier {
                [(PI * unit).cos(), (PI * unit).sin()]
            } else {
                [2.0 * unit - 1.0, 0.0]
            }
        }));
        let first_feature = scratch.len();
        scratch.push([1.0, 0.0]);
        for term in &self.terms {
            let ([a, b], [c, d]) = (scratch[first_feature + term.parent], scratch[term.column]);
            scratch.push([a * c - b * d, a * d + b * c]);
        }
        features.extend(scratch[first_feature..].iter().map(|[real, _]| real));
    }
}
