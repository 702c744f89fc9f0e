//! What one iteration of a loop nest computes, as a list of terms. Each term uses only earlier ones.

use rustc_hash::FxHashMap;
use sched_ir::{Attr, Linear, OpName, Type};

/// The number of a value of the function: a tensor, or else a scalar.
pub(super) type TensorId = usize;

/// A position in [`Body::terms`].
pub(super) type TermId = usize;

/// A tensor in one of its shapes. Its elements are in the same order in all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct View {
    pub tensor: TensorId,
    pub shape: Vec<i64>,
}

/// The element of a tensor that an iteration reads or writes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub view: View,
    /// The index on each axis, in terms of the nest's loops.
    pub indices: Vec<Linear>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Read(Access),
    /// What the output at this position holds so far.
    Accumulator(usize),
    /// An index that follows from the nest's loops.
    Index(Linear),
    Constant(Attr),
    /// A scalar from outside the nest, or a whole tensor to look into.
    Captured(View),
    Apply(Application),
}

/// An op with one result and no effects.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Application {
    pub name: OpName,
    pub attrs: Vec<(&'static str, Attr)>,
    pub ty: Type,
    pub operands: Vec<TermId>,
}

#[derive(Clone, Default)]
pub(super) struct Body {
    pub terms: Vec<Term>,
    /// For each output, its next value.
    pub yields: Vec<TermId>,
    /// For each output of a reduction, its first value. That is never an [`Application`].
    pub starts: Vec<Option<TermId>>,
}

impl Access {
    pub fn uses(&self, dim: usize) -> bool {
        self.indices.iter().any(|index| index.factor(dim) != 0)
    }

    /// The axis that the loop `dim` runs over from end to end, if no other axis moves with it.
    pub fn axis_of(&self, dim: usize, extents: &[i64]) -> Option<usize> {
        let axis = self.indices.iter().position(|index| index.as_input() == Some(dim))?;
        let is_alone = self.indices.iter().filter(|index| index.factor(dim) != 0).count() == 1;
        (is_alone && self.view.shape[axis] == extents[dim]).then_some(axis)
    }

    /// The loop of each axis, if each has one of its own that runs over all of it.
    pub fn loops(&self, extents: &[i64]) -> Option<Vec<usize>> {
        self.indices.iter().map(|index| index.as_input().filter(|dim| self.axis_of(*dim, extents).is_some())).collect()
    }
}

impl Body {
    pub fn push(&mut self, term: Term) -> TermId {
        self.terms.push(term);
        self.terms.len() - 1
    }

    pub fn reads(&self) -> impl Iterator<Item = (TermId, &Access)> {
        self.terms.iter().enumerate().filter_map(|(id, term)| match term {
            Term::Read(access) => Some((id, access)),
            _ => None,
        })
    }

    pub fn applications(&self) -> impl Iterator<Item = &Application> {
        self.terms.iter().filter_map(|term| match term {
            Term::Apply(application) => Some(application),
            _ => None,
        })
    }

    /// The term `id` as an application of an op whose name is one of `names`.
    pub fn applied(&self, id: TermId, names: &[OpName]) -> Option<&Application> {
        match &self.terms[id] {
            Term::Apply(application) if names.contains(&application.name) => Some(application),
            _ => None,
        }
    }

    /// For each term, whether one of `roots` needs it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<bool> {
        let mut is_needed = vec![false; self.terms.len()];
        roots.into_iter().for_each(|root| is_needed[root] = true);
        for (id, term) in self.terms.iter().enumerate().rev() {
            if let (true, Term::Apply(application)) = (is_needed[id], term) {
                application.operands.iter().for_each(|operand| is_needed[*operand] = true);
            }
        }
        is_needed
    }

    /// Puts the term `value` of `other` in the place of the term `id`, with all that it needs.
    pub fn substitute(&mut self, id: TermId, other: &Body, value: TermId) {
        let own = std::mem::replace(&mut self.terms, other.terms.clone());
        self.terms.extend(own);
        let shift = other.terms.len();
        self.renumber(shift, |old| if old == id { value } else { old + shift });
        self.tidy();
    }

    /// Drops the terms that nothing needs, and merges equal ones.
    pub fn tidy(&mut self) {
        let is_needed = self.needed_by(self.yields.iter().chain(self.starts.iter().flatten()).copied());
        let (mut known, mut new_ids) = (FxHashMap::default(), vec![0; self.terms.len()]);
        for (id, mut term) in std::mem::take(&mut self.terms).into_iter().enumerate() {
            if !is_needed[id] {
                continue;
            }
            if let Term::Apply(application) = &mut term {
                application.operands.iter_mut().for_each(|operand| *operand = new_ids[*operand]);
            }
            new_ids[id] = *known.entry(term).or_insert_with_key(|term| self.push(term.clone()));
        }
        self.renumber(self.terms.len(), |old| new_ids[old]);
    }

    /// Changes what the outputs refer to, and the operands of the terms from `first` on.
    fn renumber(&mut self, first: TermId, new_id: impl Fn(TermId) -> TermId) {
        let operands = self.terms[first..].iter_mut().flat_map(|term| match term {
            Term::Apply(application) => &mut application.operands[..],
            _ => &mut [],
        });
        for id in operands.chain(&mut self.yields).chain(self.starts.iter_mut().flatten()) {
            *id = new_id(*id);
        }
    }
}
