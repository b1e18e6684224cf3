// The one record of what the user has chosen, in the shape of `Choices` in choices.py.
// Forms write to it and are drawn from it. Every request carries all of it, so no two answers can disagree.

export const choices = {};
