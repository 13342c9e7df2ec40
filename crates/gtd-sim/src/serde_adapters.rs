//! How values that JSON or their own crates cannot describe are written in shards.

/// Floats as their bits, so that NaN and infinity survive.
pub mod bits {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(
        numbers: &impl AsRef<[f64]>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(numbers.as_ref().iter().map(|number| number.to_bits()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: TryFrom<Vec<f64>>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        let numbers: Vec<_> = Vec::<u64>::deserialize(deserializer)?
            .into_iter()
            .map(f64::from_bits)
            .collect();
        let count = numbers.len();
        numbers
            .try_into()
            .map_err(|_| de::Error::custom(format!("unexpected count of values: {count}")))
    }
}

/// A value as its name.
pub mod named {
    use std::{fmt::Display, str::FromStr};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(
        value: &impl Display,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.parse()
            .map_err(|error| de::Error::custom(format!("`{name}`: {error}")))
    }
}

/// A SIMD path as its name. One that this CPU lacks is read as its fastest, so that shards merge on any CPU.
pub mod simd_path {
    use gtd_core::SimdPath;
    use serde::{Deserialize, Deserializer};

    pub use super::named::serialize;

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SimdPath, D::Error> {
        Ok(String::deserialize(deserializer)?
            .parse()
            .unwrap_or_default())
    }
}

/// A list of values as their names.
pub mod all_named {
    use std::{fmt::Display, str::FromStr};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(
        values: &[impl Display],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(ToString::to_string))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
        deserializer: D,
    ) -> Result<Vec<T>, D::Error> {
        Vec::<String>::deserialize(deserializer)?
            .iter()
            .map(|name| name.parse().map_err(de::Error::custom))
            .collect()
    }
}

/// Serialises a value as its message.
pub fn serialize_optional_message<S: serde::Serializer>(
    value: &Option<impl std::fmt::Display>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&value.as_ref().map(ToString::to_string), serializer)
}

/// Deserialises a count that may be written as a float, as `1e6` is.
pub fn deserialize_count<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<u64, D::Error> {
    let number = <serde_json::Number as serde::Deserialize>::deserialize(deserializer)?;
    let from_float = || {
        number
            .as_f64()
            .filter(|&x| x == x as u64 as f64)
            .map(|x| x as u64)
    };
    number.as_u64().or_else(from_float).ok_or_else(|| {
        serde::de::Error::custom(format!("expected a whole number from 0, got {number}"))
    })
}
