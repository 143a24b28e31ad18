//! Reads and checks single values of the configuration. Each error says what was expected.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::starpu::Release;

const LEAST_MEMORY: ByteSize = ByteSize::mb(1);

pub fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let interval: Duration = humantime_serde::deserialize(deserializer)?;
    let allowed = Duration::from_millis(10)..=Duration::from_secs(3600);
    allowed.contains(&interval).then_some(interval).ok_or(D::Error::custom("expected 10ms to 1h"))
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ByteSize, D::Error> {
    ByteSize::deserialize(deserializer)
        .map_err(|_| D::Error::custom("expected a size, such as \"10 GB\""))
}

pub fn optional_size<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<ByteSize>, D::Error> {
    size(deserializer).map(Some)
}

pub fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ByteSize, D::Error> {
    let memory = size(deserializer)?;
    let too_little = || D::Error::custom("expected 1 MB or more, with a unit, such as \"2 GiB\"");
    (memory >= LEAST_MEMORY).then_some(memory).ok_or_else(too_little)
}

/// Nobody means to have every result removed as it is written, so zero means "keep them all".
pub fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let retention: Duration = humantime_serde::deserialize(deserializer)?;
    Ok((!retention.is_zero()).then_some(retention))
}

pub fn at_most<'de, D: Deserializer<'de>, const MOST: usize>(
    deserializer: D,
) -> Result<NonZeroUsize, D::Error> {
    let count = NonZeroUsize::deserialize(deserializer)?;
    let too_many = || D::Error::custom(format!("expected at most {MOST}"));
    (count.get() <= MOST).then_some(count).ok_or_else(too_many)
}

pub fn release<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Release>, D::Error> {
    Release::deserialize(deserializer)
        .map(Some)
        .map_err(|_| D::Error::custom(r#"expected "1.1", "1.2", "1.3", "1.4" or "1.5", in quotes"#))
}
