//! Python on Sateen.
