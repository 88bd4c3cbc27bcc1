package decode

import (
	"bytes"
	"slices"
)

var (
	// closingBalances name what a statement comes to. The other balances may also describe a payment.
	closingBalances = []string{
		"closing balance", "ending balance", "saldo final", "saldo finale", "solde final", "endsaldo", "eindsaldo",
	}
	openingBalances = []string{
		"opening balance", "beginning balance", "saldo inicial", "saldo iniziale", "solde initial", "anfangssaldo", "beginsaldo",
	}
	balances = slices.Concat([]string{"balance", "saldo", "s a l d o", "solde", "kontostand"}, openingBalances, closingBalances)
)

func namesBalance(cell []byte) bool { return isOneOf(cell, balances) }

func namesClosingBalance(cell []byte) bool { return isOneOf(cell, closingBalances) }

func isOneOf(cell []byte, labels []string) bool {
	cell = trimLabel(cell)
	return slices.ContainsFunc(labels, func(label string) bool {
		return len(label) == len(cell) && bytes.EqualFold(cell, []byte(label))
	})
}

// statesBalance reports whether a record has no date, and a caption such as "Opening balance:" right before an amount.
func (r *record) statesBalance() bool {
	at := slices.IndexFunc(r.cells, func(cell []byte) bool { return isCaption(cell) && namesBalance(cell) })
	return at >= 0 && kindOf(r.cell(at+1)) == amount &&
		!slices.ContainsFunc(r.cells, func(cell []byte) bool { return kindOf(cell) == date })
}
