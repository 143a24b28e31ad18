//! The typed values of attributes and metrics.

use super::codes::{DOUBLE, FLOAT, STRING_ID};
use super::definitions::Definitions;
use super::local::{IdKind, LocalDefinitions};
use crate::foreign::source::Fields;
use crate::pipeline::slices::{Detail, Value};

/// Further attributes of one event are left out.
const MAX_ATTRIBUTES: u64 = 64;

fn of_bits(value_type: u8, bits: u64) -> Value<'static> {
    match value_type {
        5 => Value::Signed((bits as i8).into()),
        6 => Value::Signed((bits as i16).into()),
        7 => Value::Signed((bits as i32).into()),
        8 => Value::Signed(bits as i64),
        FLOAT => Value::Real(f32::from_bits(bits as u32).into()),
        DOUBLE => Value::Real(f64::from_bits(bits)),
        _ => Value::Unsigned(bits),
    }
}

/// The next value of a metric event.
pub fn metric(fields: &mut Fields) -> Option<f64> {
    match of_bits(fields.byte()?, fields.number()?) {
        Value::Unsigned(value) => Some(value as f64),
        Value::Signed(value) => Some(value as f64),
        Value::Real(value) => Some(value),
        Value::Text(_) => None,
    }
}

/// The attributes of a list, as far as they can be read.
pub fn attributes<'a>(
    mut fields: Fields,
    definitions: &'a Definitions,
    local: &LocalDefinitions,
) -> Vec<Detail<'a>> {
    let count = fields.number().unwrap_or(0).min(MAX_ATTRIBUTES);
    let attribute = |_| {
        let id = local.global_id(IdKind::Attribute, fields.number()?);
        let value_type = fields.byte()?;
        let bits = match value_type {
            1 | 5 => fields.unsigned(1),
            2 | 6 => fields.unsigned(2),
            FLOAT => fields.unsigned(4),
            DOUBLE => fields.unsigned(8),
            _ => fields.number(),
        }?;
        let value = match value_type {
            STRING_ID => Value::Text(definitions.string(local.global_id(IdKind::String, bits))),
            _ => of_bits(value_type, bits),
        };
        Some((definitions.string(*definitions.attributes.get(&id)?), value))
    };
    (0..count).map_while(attribute).collect()
}
