//! Bases of both versions, sound and edited.

use fxtail::fuzzing::base::{converted, current, migrated, rewritten};

use crate::inputs;
use support::edits::edited;
use support::source;

const EDITS: u64 = 150;

fn sound(target: &str) -> Vec<Vec<u8>> {
    let names = ["sound-mpi", "sound-opencl", "sound-out-of-core", "sound-paused"];
    let read = |name| std::fs::read(source("tests/fuzzed").join(target).join(name)).unwrap();
    names.map(read).into()
}

/// The files of `base/` are of version 2, and are never written again. If this fails, the stored
/// format has changed: see docs/developers/stored-formats.md.
#[test]
fn the_format_of_a_base_has_not_changed() {
    for input in sound("base") {
        assert!(rewritten(&input).unwrap() == input);
    }
}

#[test]
fn both_versions_of_one_state_give_the_same_figures() {
    for (old, new) in sound("migration").iter().zip(sound("base")) {
        let figures = migrated(old).unwrap();
        assert!(figures.contains("critical_path_seconds"));
        assert_eq!(current(&new).unwrap(), figures);
        assert_eq!(current(&converted(old).unwrap()).unwrap(), figures);
    }
}

/// So a file still opens when the model has gained an idle reason, or has them in another order.
#[test]
fn a_list_is_read_by_its_legend() {
    fn drop_last_reason(value: &mut rmpv::Value) {
        if let rmpv::Value::Map(pairs) = value {
            pairs.iter_mut().for_each(|(_, value)| drop_last_reason(value));
        }
        let rmpv::Value::Array(items) = value else { return };
        let is_by_reason =
            items.len() == 12 && items.iter().all(|item| item.is_number() || item.is_str());
        // A histogram may have twelve bins too, but then its last is not empty.
        if is_by_reason
            && (items[11].as_f64() == Some(0.0) || items[11].as_str() == Some("unknown"))
        {
            items.pop();
            items.reverse();
        }
        items.iter_mut().for_each(drop_last_reason);
    }
    let input = &sound("base")[1];
    let mut rest = &input[..];
    let [records, mut state] = [(); 2].map(|()| rmpv::decode::read_value(&mut rest).unwrap());
    drop_last_reason(&mut state);
    let mut other = Vec::new();
    rmpv::encode::write_value(&mut other, &records).unwrap();
    rmpv::encode::write_value(&mut other, &state).unwrap();
    assert!(other.len() < input.len());
    assert_eq!(current(&other).unwrap(), current(input).unwrap());
}

#[test]
fn an_edited_base_is_refused_or_does_no_harm() {
    type Reader = fn(&[u8]) -> Result<String, String>;
    for (target, read) in [("base", current as Reader), ("migration", migrated)] {
        inputs(target).iter().for_each(|input| _ = read(input));
        for input in sound(target) {
            let edits = (0..EDITS).map(|seed| read(&edited(&input, seed).unwrap()));
            let refused = edits.filter(Result::is_err).count() as u64;
            assert!((EDITS / 10..EDITS * 9 / 10).contains(&refused), "{target}: {refused}");
        }
    }
}
