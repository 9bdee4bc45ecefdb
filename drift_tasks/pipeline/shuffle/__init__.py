"""From events in any order to ordered cases."""
