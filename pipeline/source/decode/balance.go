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
	balances = append([]string{"balance", "saldo", "s a l d o", "solde", "kontostand"}, closingBalances...)
)

func namesBalance(cell []byte) bool { return isOneOf(cell, balances) }

func namesClosingBalance(cell []byte) bool { return isOneOf(cell, closingBalances) }

func isOneOf(cell []byte, labels []string) bool {
	cell = trimLabel(cell)
	return slices.ContainsFunc(labels, func(label string) bool {
		return len(label) == len(cell) && bytes.EqualFold(cell, []byte(label))
	})
}
