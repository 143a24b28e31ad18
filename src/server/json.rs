//! JSON that is made once, and passed on as it is.

use serde_json::value::RawValue;

pub fn raw_json(value: &impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("every key of a message is text or a number")
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    Box::<str>::from(raw_json(value)).into()
}
