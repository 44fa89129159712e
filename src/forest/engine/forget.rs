//! What an engine drops when its graph changes.

impl super::Engine {
    pub(in crate::forest) fn forget_layouts(&mut self) {
        self.compiled.clear();
    }
}
