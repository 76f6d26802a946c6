"""What must hold before a real robot moves or sits."""
