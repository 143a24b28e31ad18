//! What a viewer of a timeline asks over `/ws`, and the answers.
