package plan

// Philox is the random word at the position that From's map gives, with the key and the counter as Args.
const Philox = Entry + 1
