//! What the model's tables take of memory, and what they give up when a run has too little.

/// The most that any one part may keep, so that all of them together fit in `budget`. Small parts
/// stay whole, and the large ones share the rest evenly.
pub fn fair_share(sizes: &[usize], budget: usize) -> usize {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    let mut left = budget;
    for (index, &size) in sizes.iter().enumerate() {
        let even_share = left / (sizes.len() - index);
        if size > even_share {
            return even_share;
        }
        left -= size;
    }
    budget
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_parts_give_way_first() {
        assert_eq!(fair_share(&[10, 500, 20], 1000), 1000);
        assert_eq!(fair_share(&[10, 500, 20], 130), 100);
        assert_eq!(fair_share(&[10, 500, 300], 210), 100);
        assert_eq!(fair_share(&[10, 500, 300], 9), 3);
    }
}
