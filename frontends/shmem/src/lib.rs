//! OpenSHMEM on Sateen.
