//! What holds for the account of every run and job.

use serde_json::Value;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// `entry` is one of `traces` or of `jobs`.
#[track_caller]
pub fn assert_parts_add_up(entry: &Value) {
    let account = &entry["account"];
    if account.is_null() {
        return;
    }
    let parts = ["start_up", "computation", "untraced", "ending"];
    let seconds = parts.map(|part| number(&account[format!("{part}_seconds")]));
    let elapsed = number(&entry["elapsed_seconds"]);
    let missing = elapsed - seconds.iter().sum::<f64>();
    assert!(missing.abs() <= 1e-6 * elapsed.max(1.0), "{missing} s are missing: {account}");
    assert!(seconds.iter().all(|&time| time >= 0.0), "{account}");

    for workers in ["kinds", "phases"].iter().flat_map(|key| account[key].as_array().unwrap()) {
        let shares: Vec<_> = workers["shares"].as_object().unwrap().values().map(number).collect();
        assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{workers}");
        assert!(shares.iter().all(|&share| share >= 0.0), "{workers}");
    }
}

/// In an entry that is over, each diagnosis also has the account's share.
#[track_caller]
pub fn assert_adds_up(entry: &Value) {
    assert_parts_add_up(entry);
    let account = &entry["account"];
    for diagnosis in entry["diagnoses"].as_array().unwrap() {
        let share = &account["kinds"][0]["shares"][diagnosis["name"].as_str().unwrap()];
        let is_same = |share: f64| (share - number(&diagnosis["share"])).abs() < 0.01;
        assert!(share.as_f64().is_none_or(is_same), "{diagnosis} in {account}");
    }
}
