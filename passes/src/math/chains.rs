//! Interleaves the expansions of neighbouring `math` functions, so that the core can overlap their long chains of
//! dependent instructions.
//!
//! ```text
//! %a = math.exp %x; %b = math.exp %y   =>   step 1 of %a; step 1 of %b; step 2 of %a; step 2 of %b; ...
//! ```

use sched_ir::{Builder, Op, Value};

/// The expansions of the last few functions, if those were neighbours and did not use each other.
#[derive(Default)]
pub(super) struct Chains {
    /// The ops of each expansion.
    chains: Vec<Vec<Op>>,
    /// The op that follows them.
    next: Option<Op>,
}

impl Chains {
    /// Has `expansion` replace `op`, and interleaves the ops that it makes with those of its neighbours.
    pub fn expand(&mut self, op: Op, expansion: impl FnOnce()) {
        if !self.can_join(op) {
            self.chains.clear();
        }
        // The new ops will be those between this marker and `end`.
        let marker = Builder::before(op).index(0).def().expect("it is a result");
        let end = op.next().expect("a block ends in a terminator");
        expansion();
        let after_marker = std::iter::successors(marker.next(), |op| op.next());
        self.chains.push(after_marker.take_while(|op| *op != end).collect());
        marker.erase();
        self.next = Some(end);

        let longest = self.chains.iter().map(Vec::len).max().unwrap_or(0);
        for step in 0..longest {
            for op in self.chains.iter().filter_map(|chain| chain.get(step)) {
                op.move_before(end);
            }
        }
    }

    fn can_join(&self, op: Op) -> bool {
        let is_in_a_chain = |def: Op| self.chains.iter().any(|chain| chain.contains(&def));
        let uses_a_chain = op.operands().into_iter().filter_map(Value::def).any(is_in_a_chain);
        self.next == Some(op) && !uses_a_chain && op.result(0).ty().is_vector()
    }
}
