//! Things in flight, by their numbers.

use rustc_hash::FxHashMap;

/// A map that spares the usual single entry its hashing.
pub struct ByNumber<T> {
    first: Option<(u64, T)>,
    rest: FxHashMap<u64, T>,
}

impl<T> Default for ByNumber<T> {
    fn default() -> Self {
        Self { first: None, rest: FxHashMap::default() }
    }
}

impl<T> ByNumber<T> {
    /// Adds an entry whose number is new.
    #[inline]
    pub fn insert(&mut self, number: u64, value: T) {
        match self.first {
            None => self.first = Some((number, value)),
            Some(_) => drop(self.rest.insert(number, value)),
        }
    }

    /// The entry with this number.
    #[inline]
    pub fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        match &mut self.first {
            Some((first, value)) if *first == number => Some(value),
            _ => self.rest.get_mut(&number),
        }
    }

    /// Takes an entry out.
    #[inline]
    pub fn remove(&mut self, number: u64) -> Option<T> {
        match self.first.take_if(|(first, _)| *first == number) {
            Some((_, value)) => Some(value),
            None if self.rest.is_empty() => None,
            None => self.rest.remove(&number),
        }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All entries, in no order.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.first.iter_mut().map(|(_, value)| value).chain(self.rest.values_mut())
    }
}
