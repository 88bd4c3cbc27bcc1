package infer

// LacksHeader reports whether the files' first row was taken for data, so that the columns have numbers for names.
func (p *Proposal) LacksHeader() bool { return p.options.NoHeader }
