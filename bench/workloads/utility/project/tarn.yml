name: utility
