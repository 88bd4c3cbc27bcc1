package decode_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tarn/pipeline/source/decode"
)

// Each line of a case may end in " <" and the role that it is to have, or "bad" for a row with a fault.
func TestRolesOfLines(t *testing.T) {
	options := decode.Options{Format: decode.CSV, DoubtfulLines: decode.SkipDoubtful}
	for name, text := range map[string]string{
		"facts about the columns": ",Jobs,Hours\nUnit,Jobs,000 h <units\nCount,148,148 <units\nSeries,A84K,A85L <units\n2026-03-01,5,7\n2026-06-01,6,8",
		"further lines of a header": "Grades,,Safety,Finance,Safety %,Finance %\n,Points,10,100,, <doubtful\nLast name,First name,,,, <doubtful\n" +
			strings.Repeat("Kern,Jen,9,93,0.9,0.93\n", 5) + "Mann,Tom,8,70,0.8,0.7",
		"summaries of groups": "task,status,due,id\nPlan,Done,2026-03-01,71\nDraw,Open,,72\nTest,Open,2026-03-09,73\n,,March, <doubtful\n\n" +
			"Blog,,, <heading or note\nWrite,Open,,74\n,,2026-04-01, <doubtful\nShop,,, <heading or note\nSell,Open,,75",
		"a summary of another name":   "area,code,men,women,all\n" + strings.Repeat("East,E1,5,6,11\n", 5) + "Whole country,,,,90 <doubtful",
		"a last row that is not done": "day,code,men,women,all\n" + strings.Repeat("2026-03-01,E1,5,6,11\n", 5) + "2026-03-02,,,,4",
		"an event of another kind": "action,time,isin,ticker,name,shares,price,total\nDeposit,2026-03-01 04:06,,,,,,9000\n" +
			strings.Repeat("Buy,2026-03-02 14:30,US36467,GME,Games,2,4,8\n", 6) + "Buy,2026-03-03 14:30,US36467,GME,Games,2,5,10",
		"a balance with only a day": "action,time,isin,ticker,name,shares,price,total\nOpening balance,2026-03-01,,,,,,9000 <doubtful\n" +
			strings.Repeat("Buy,2026-03-02 14:30,US36467,GME,Games,2,4,8\n", 6) + "Buy,2026-03-03 14:30,US36467,GME,Games,2,5,10",
		"a last name without values":   "area,code,men,women,all\n" + strings.Repeat("East,E1,5,6,11\n", 5) + "West,,,,",
		"a sparse row among the rows":  "area,code,men,women,all\n" + strings.Repeat("East,E1,5,6,11\n", 5) + "West,,,,4\nNorth,N1,1,2,3",
		"sparse rows on top":           "task,part,who,status\n,Titles,,\n,Copy,,\nPlan,All,Ann,Done\nDraw,Logo,Bob,Open",
		"units above a long rule":      "shop,in,ref,out\n,EUR,,EUR <units\n---,---,---,--- <rule\na,1.5,x,2\nb,2.5,y,7",
		"a label beside the table":     "page,n\n,90,Grand total <total\na,9\nb,5",
		"a row with a field more":      "page,n\na,9\nb,5,Total <bad",
		"a pending payment":            "day,what,n\nPending,coffee,4.50\nPending,tea,2.00\n2026-03-01,rent,700",
		"a unit above one number":      "area,Q1,Q2\n,Persons, <units\nCanada,12,13\nEast,..,4\nWest,..,5",
		"a paragraph below":            "area,a,b\nEast,1,2\nWest,3,4\nThese figures were made from a sample and may yet be changed by us,, <heading or note",
		"a long name below":            "title,a,b\nThe old man and the sea again,1,2\nThese figures were made from a sample and may yet be changed by us,,",
		"a total of more rows":         "page,n,share\na,9,0.5\nb,5,0.7\nc,2,0.1\n,90,0.4 <doubtful",
		"a last row with no name":      "page,n\na,9\nb,5\nc,2\n,12",
		"a row with no name":           "page,n\na,9\nb,5\nc,2\n,90\nd,1",
		"a dated total":                "day,what,kind,cost,due\n2026-03-01,a,x,9,4\n2026-03-02,b,y,5,2\n2026-03-03,Total balance,,,70 <doubtful",
		"a mean below the total":       "shop,city,n\na,x,10\nb,y,20\nTotal,,30 <total\nMean,,15 <doubtful",
		"statistics that are set off":  "who,n\nAnn,10\nBob,20\n\nMax,20 <doubtful\nMin,10 <doubtful\nAverage,15 <doubtful",
		"a person called Max":          "who,n\nAnn,10\nBob,20\nMax,20",
		"dates as names below a title": "Payroll,,,, <title\n,Hours,,Pay, <title\nName,2026-01-01,2026-01-08,2026-01-01,2026-01-08\nAnn,41,42,410,420\nBob,39,40,390,400",
		"padded headings":              "item,n,each\nFruit,, <doubtful\napple,5,1.2\nRoots,, <doubtful\nleek,1,0.5",
		"balances beside the rows": "who,day,to,n,start,end,terms\nann,,,,5,, <doubtful\n,2026-03-01,a,1,,,\n,2026-03-02,b,2,,,\n" +
			",,,,,8, <doubtful\n,,,,,,Call us <heading or note",
		"a subtotal of another name": "what,n\nCash,10\nStock,20\nTotal assets,30 <total\n\nPaid in,12.25\nKept,7.5\nCapital,19.75 <doubtful\n\nLoan,4",
		"a statement without totals": "what,n\nIncome,10.25\nChanges in assets,\nStock,20\nLoans,-4.5\nNet cash,25.75 <doubtful\n\n" +
			"Investing,\nVans,4\n\nGenerated On: 05/28/2025, <heading or note",
		"totals in another language":  "what,code,n,worth\nOak,A1,2,10.25\nAsh,A2,3,20.52\n\nYekun,,,30.77 <total\n\nElm,A3,1,40\n\nYekun,,,40 <total",
		"a row laid out like a total": "what,code,n,worth\nOak,A1,2,10.25\nAsh,A2,3,20.52\n\nYekun,,,30.77 <total\n\nElm,A3,1,40\n\nFee,,,40\nYew,A4,1,7",
		"accounts with their balances": "day,kind,no,what,ref,in,out,balance\n100-1,Till,,,,,Saldo inicial :,0 <doubtful\n100-2,Safe,,,,,Saldo inicial :,0 <doubtful\n" +
			"100-3,Bank,,,,,Saldo inicial :,9 <doubtful\n2026-03-01,pay,1,Rent,,,4,5\n2026-03-02,sale,2,Pens,,7,,12\n100-4,Card,,,,,Saldo inicial :,3 <doubtful\n2026-03-01,pay,3,Ink,,,1,2",
		"a title in every cell": "Statement,Statement,Statement,Statement,Statement <title\nBank:,Bank:,Bank:,Bank:,Bank: <title\n,,Start,-7.5,EUR <title\n" +
			"Account,Account,Account,Account,Account <title\nday,what,n,balance,in\n2026-03-01,a,1.5,-6,EUR\n2026-03-02,b,4,-2,EUR",
		"such a title above a blank line": "Statement,Statement,Statement <title\nMarch 2026,March 2026,March 2026 <title\n\nday,what,n\n2026-03-01,a,1.5",
		"such a title above years":        "Sales,Sales,Sales <title\nShop,2025,2026\na,1,2\nb,4,7",
		"a header of one name":            "Unit price,Unit price,Unit price\n1.5,2,3\n4,5,7",
		"a header of one name above text": "Team member,Team member,Team member\nAnn,Bob,Cy\nDi,Ed,Flo",
		"a sum in a list":                 "what,n\nPay,10.25\nTips,20\nRent,30.25\n\nTax,4",
		"a card's number":                 "day,what,n\n0049XXXXXXXX4939 <heading or note\n2026-03-01,a,1.5\n2026-03-02,b,2.5",
		"a first date cut short":          "day,what,n\n2026-03-0 <bad\n2026-03-01,a,1.5\n2026-03-02,b,2.5",
		"a header that leaves out names": "Household data,,,,, <title\nJob,2020,,,, <title\n,Employed,Percent,,, <title\n,,Women,Men,Young,Old\n" +
			"Cooks,147,46.8,53.2,12.1,6.4\nClerks,63,51.7,48.3,9.7,8.6",
		"a small sum in a report":  "what,n\nCash,10\nStock,20\nTotal assets,30 <total\n\nRent,1\nTax,2\nLoan,3",
		"a name alone on top":      "name,age,city\nBob,,\nAnn,30,Rome\nCy,40,Oslo",
		"a sum that is set off":    "shop,n\na,10.25\nb,20.52\n\nTogether,30.77 <total",
		"a dated total below":      "from,ad,spent,views\n2026-03-01,a,132.54,50\n2026-03-01,b,389.83,70\n2026-03-01,,522.37,120 <total",
		"a label among many words": "study,site,test,visit\ns,Rome,Overall response,7\ns,Oslo,Overall response,7",
		"a dated row in two lines": "day,n,remark\n2026-03-01,1,call me\nwhen you can <bad\n2026-03-02,2,x",
		"a total of zeros":         "shop,n,m\na,0,0\nb,0,0\nTotal,0,0 <total",
		"no sales at Total":        "shop,n,m\nShell,0,0\nBP,0,4\nTotal,0,0",
		"zeros in the middle":      "shop,n\nShell,0\nTotal,0\nBP,0",
		"small sums beside rates":  "shop,n,m,rate\na,1,0,0.2\nb,0,1,0.1\nc,0,0,0\nTotal,1,1,0.025 <doubtful",
		"a balance with its currency": "day,posted,what,abroad,rate,fee,n,currency\n2026-03-01,2026-03-01,a,,,,5,EUR\n2026-03-02,2026-03-02,b,,,,7,EUR\n" +
			"Saldo,,,,,,-70,EUR <heading or note",
		"a pending payment with its currency": "day,what,a,b,c,d,n,currency\n2026-03-01,a,,,,,5,EUR\n2026-03-02,b,,,,,7,EUR\nPending,tea,,,,,3,EUR",
		"a page break": ",,Pay run,,,,,,,Page 1 <title\n,Week from,2026-03-01,to,2026-03-07,,,,, <title\n,,,,,,Misc,,Social, <title\n" +
			"id,,,day,hours,rate,gross,tax,sec,net\n1,Lee,Ann,2026-03-07,8,5,40,3,1,36\n2,Ray,Bob,2026-03-07,9,5,45,4,2,39\n" +
			"Run on:,,Monday,,,,,,, <heading or note\n,,Pay run,,,,,,,Page 2 <heading or note\n" +
			",Week from,2026-03-01,to,2026-03-07,,,,, <heading or note\n,,,,,,Misc,,Social, <heading or note\n" +
			"id,,,day,hours,rate,gross,tax,sec,net <repeated header\n3,Fox,Cy,2026-03-07,7,5,35,2,1,32",
		"totals by kind": "who,kind,n\nAnn,pay,10\nAnn,tips,2\nTotal Ann,,12 <total\nBob,pay,20\nBob,tips,3\nTotal Bob,,23 <total\n" +
			"Grand Totals,pay,30 <doubtful\nGrand Totals,tips,5 <doubtful",
		"a group called Total":   "who,kind,n\nBP,oil,10\nBP,gas,2\nSubtotal,,12 <total\nTotal,oil,20\nTotal,gas,3\nShell,oil,4\nShell,gas,9",
		"a sum beside a balance": "day,id,what,profit,balance\n2026-03-01,71,a,5,15\n2026-03-02,72,b,-3,12\n2026-03-03,73,c,7,19\n,,,9,19 <total",
		"a summary below one row": "day,id,what,size,swap,profit\n2026-03-01,71,a,1,0,-2.37\n,,,,0,-2.37 <total\n" +
			"Balance:,,50.94,Margin:,47.1, <heading or note\nEquity:,,48.57,,, <heading or note",
		"short groups beside a margin":  ",who,tax,n,plan,m,fund,k\n" + strings.Repeat(strings.Repeat(",Ann,a,1,b,2,c,4\n", 5)+",Ann,d,7,,,,\n\n", 3) + ",Bob,a,1,b,2,c,3",
		"round sums under a name":       "who,kind,pay,tax,fee\nAnn,a,300,20,40\nAnn,b,100,14,3\n\nAnn,,400,34,43 <total\nBob,a,5,1,1\nBob,b,6,1,2",
		"a sum alone":                   "shop,n\na,10\nb,20\nc,30",
		"a label alone":                 "shop,n\nShell,10\nBP,20\nTotal,45",
		"a gap alone":                   "shop,n\na,10\nb,20\n,45",
		"ids that add up":               "id,shop,n\n1,Shell,50\n2,BP,70\n3,Total,90",
		"ranks that add up":             "shop,rank,n\nShell,1,50\nBP,2,70\nTotal,3,90",
		"a sum with no remark":          "shop,n,remark\na,1,x\nb,2,y\nc,3,",
		"a purchase at Total":           "shop,day,ref,n\nBP,2026-03-01,r1,10\nAral,2026-03-02,r2,20\nTotal,2026-03-03,,45",
		"a dated balance":               "day,what,id,n\n2026-03-01,Saldo Anterior,0,20.72\n2026-03-02,tea,71,-3.5\n2026-03-31,S A L D O,0,17.22 <doubtful",
		"a closing balance":             "day,what,n\n2026-03-01,pay,20\n2026-03-02,tea,-3\n2026-03-31,Closing balance,917 <doubtful",
		"a payment of a balance":        "day,what,n\n2026-03-01,Deposit,20\n2026-03-02,Second part,30\n2026-03-31,Balance,70",
		"a table of balances":           "day,what,n\n2026-03-01,Closing balance,20\n2026-03-02,Closing balance,30\n2026-03-03,Closing balance,70",
		"a payout":                      "day,what,fee,n\n2026-03-01,sale,1,12.34\n2026-03-02,sale,1,11.11\n2026-03-03,payout,,23.45",
		"a name alone":                  "name,age,city\nAnn,30,Rome\nBob,,\nCy,40,Oslo\nDi,,",
		"label and sum":                 "shop,n\na,10\nb,20\nTotal,30 <total\nc,5",
		"label and shape":               "shop,city,n\na,x,10\nb,y,20\nTotal,,31 <total\nc,z,1",
		"sum and shape":                 "day,n\n2026-03-01,10\n2026-03-02,20\nNet,30 <total",
		"a sum without a name":          "shop,n\na,10\nb,20\n,30 <total",
		"totals of more":                "ad,kind,n\na,x,10\nb,y,20\nTotal: Account,--,99 <total\nTotal: Search,--,77 <total",
		"totals with a currency":        "place,ad,currency,n\na,x,USD,10\nb,y,USD,20\nTotal: Other,,USD,69 <total\nTotal: Account,,USD,99 <total",
		"a purchase with a currency":    "shop,day,ref,currency,n\nBP,2026-03-01,r1,EUR,10\nAral,2026-03-02,r2,EUR,20\nTotal,2026-03-03,,EUR,45",
		"one word across a statement":   "what,2024,2025,2026\nSales,10,11,12\nCosts,5,6,7\n\nStandard,IFRS,IFRS,IFRS\nEBIT,4,4,4\nTax,1,1,2",
		"a sentence with commas":        "day,a,b,n\n2026-03-01,x,y,1\nSales on or before July 15, 2022 are left out. <heading or note",
		"a sentence as wide as a row":   "day,n\n2026-03-01,1\n2026-03-02,2\nIf you have any questions, call us. <heading or note",
		"a sentence among rows":         "id,a,remark\n1,x,call me\nwhen you get home, not before. <bad\n2,y,z",
		"a failure with commas":         "id,a,b\n1,x,y\nERROR: the server went away, try again. <bad",
		"a review with a comma":         "review\nFine\nIt is very good, and cheap. <bad",
		"rows of sentences":             "question,answer\nWhat is it called, Tarn.\nWhere does it run, On a laptop.",
		"a list in small letters":       "name,city\nann,rome\n\nbob,oslo\ncy,bern",
		"text above one row of numbers": "gene,p,q\na,M,A\nb,M,E\nc,E,S\nd,M,A\ne,M,Q\nshare,0.9,0.7",
		"a pivot table":                 "year,n\n2025,10\n2025,20\n2025 Total,30 <total\n2026,5",
		"signs":                         "a,b\n+,-\n-,+",
		"a rounded sum":                 "shop,n,share\na,1000,33%\nb,2000,67%\nGesamt,3001,99% <total",
		"a total on top":                "video,views\nTotal,60 <total\na,10\nb,20\nc,30",
		"a bare total on top":           "shop,n\n,60 <total\na,10\nb,20\nc,30",
		"a dated total on top":          "from,ad,spent,views\n2026-03-01,,522.37,120 <total\n2026-03-01,a,132.54,50\n2026-03-01,b,389.83,70",
		"a payout on top":               "day,who,gross,net\n2026-03-03,,23.45,23.45\n2026-03-02,Ann,12.34,12.34\n2026-03-01,Bob,11.11,11.11",
		"a gap on top":                  "shop,n\n,61\na,10\nb,20\nc,30",
		"a crosstab":                    "what,2024,2025,2026\nBirths,10,11,12\nTotal fertility rate,1.5,,\nDeaths,9,9,8\nTotal area,,7,7",
		"a crosstab's total":            "shop,Q1,Q2,Q3\na,10,11,12\nb,20,21,22\nTotal North,30,32, <total",
		"values not yet known":          "shop,n,due\na,1,2026-03-01\nb,2,2026-03-02\nc,open,soon\nd,open,soon\ne,open,later",
		"figures and their names":       "what,n\nUsers,10\nPages,3\nStatus,open\nSofa,no price\nVisits,7",
		"an account's result": "what,n\nGross income,10\nFees,20\nTotal income,30 <total\nGross Profit,30 <total\nRent,7\nPay,5\n" +
			"Total costs,12 <total\nNet Income (Loss),18 <total",
		"a section without rows": "what,code,n\nCash,,10\nStock,7,20\nTotal for Assets,,30 <total\n\nLoans,, <heading or note\n" +
			"Total for Loans,,0 <total\n\nNet Profit/Loss,,30 <total",
		"a shop without sales": "shop,code,n\nAldi,,10\nLidl,7,20\n\nFuel,, <heading or note\nTotal Energies,,0\nShell,8,4",
		"totals that name their groups": "part,what,n\nCosts,Rent,7\nIncome,Fees,20\nCosts,Pay,5\nIncome,Total Income,20 <total\n" +
			"Costs,Total Costs,12 <total\nSummary,Net Income,8 <total",
		"a group without rows":       "part,what,n\nAssets,Cash,10\nAssets,Total Assets,10 <total\nDebts,Total Debts,0 <total\nEquity,Kept,10",
		"a shop named for its group": "kind,shop,n\nFuel,Shell,10\nWine,Majestic,20\nWine,Total Wine,45\nFood,Aldi,7",
		"a result that starts a group": "who,what,n\nAnn,Gross income,10\nAnn,Bonus,20\nAnn,Total,30 <total\nBob,Gross income,12\n" +
			"Bob,Bonus,5",
		"a total on top, and a footer": "state,ad,spent,views\n0,,522.37,120 <total\non,a,132.54,50\non,b,389.83,70\n\nSource: ads <heading or note",
		"a list in groups":             "name,city\nAnn,Rome\n\nBob,Mexico City\nCy,Oslo",
		"captions on top":              "Bank: 10,Branch: 20,From: May,To: June <title\nday,ref,what,out,in\n2026-03-02,r,a,5,\n2026-03-03,s,b,,6",
		"questions as names":           "Q1: who,Q2: where,Q3: why\nAnn,Rome,work\nBob,Oslo,rest",
		"currencies":                   "shop;n\na;1.200,50 €\nb;(200,25 €)\nSumme;1.000,25 € <total",
		"nested totals": "year,area,n\n2025,a,1\n2025,b,2\n2025,Total,3 <total\n2026,a,4\n2026,b,5\n2026,Total,9 <total\n" +
			"All,,12 <total",
		"sections": "Example Co,,, <title\n,Date,Type,Amount\nAlpha,,, <heading or note\n,01/14/2026,Invoice,100.00\n" +
			"Total for Alpha,,,$100.00 <total\nBeta,,, <heading or note\nTotal for Beta,,,$0.00 <total",
		"a ledger": "account,name,day,what,debit,credit,balance\n10,Bank,,,,,50\n,,2026-03-01,a,7,0,57\n,,,,7,0, <total\n\n" +
			"20,Cash,,,,,9\n,,2026-03-01,b,5,0,14\n,,2026-03-02,c,6,3,17\n,,,,11,3, <total\n\n30,Loan,,,,,0\n,,2026-03-03,d,0,4,4",
		"a journal":                    "day,entry,account,name,debit,credit\n2026-03-01,J1,,,,\n,,10,Bank,7,-\n,,20,Cash,-,7\n2026-03-02,J2,,,,\n,,10,Bank,5,-\n,,20,Cash,-,5\n,,,,12,12 <total",
		"a sparse table":               "name,a,b,c,d\nx,1,,,\n,,2,,\n,1,,,\n,2,,,\ny,,,3,4",
		"units and a rule":             "site,temp,rain\n,°C,mm <units\n-,-,- <rule\nA,12.5,3\nB,11.0,4",
		"unknown values":               "site,temp,rain\nA,unknown,unknown\nB,12.5,3\nC,11.0,4",
		"amounts with a currency code": "shop,n\na,10.25 PLN\nb,20.50 PLN\nTotal,30.75 PLN <total",
		"a balance sheet": "what,part,sum\nCash,,10\nStock,,20\nTotal assets,,30 <total\n\nLoan,4,\nTax,1,\nCapital,,25\nFunds,,26\n\n" +
			"Total equity,,26 <total\n\nLiabilities and equity,,31 <doubtful\n\nMade on: 06/03/2026,, <heading or note",
		"a row below a subtotal":      "what,part,sum\nCash,,10\nStock,,20\nTotal assets,,30 <total\n\nLoan,,4\n\nTax,,1",
		"a footer":                    "id,name\n1,a\n2,b\n(2 rows) <heading or note",
		"a balance":                   "day,what,ref,n\nOpening balance,,,5 <heading or note\n2026-03-01,a,r,1\n2026-03-02,b,s,2",
		"a row cut short":             "name,n\nAnn,1\nBob,2\nCy <bad",
		"a row in two lines":          "name,n,remark\nAnn,1,call me\nwhen you can <bad\nBob,2,x",
		"a failed export":             "id,name\n1,a\n2,b\n\nERROR 2013: Lost connection to server <bad",
		"another dialect":             "id,name\n1,a\n\n2;b c <bad\n3;d e <bad",
		"a bad row":                   "id,n\n1,10\n2,20\nx,y\n3,30",
		"printed pages":               "Sales page 1 <title\nid,n\n1,10\n\nSales page 2 <heading or note\nid,n <repeated header\n2,20",
		"a comment on top":            "# made by a tool <title\ncolor,name\n#FF0000,red\n#00FF00,green",
		"a header with a #":           "# name,city\nAnn,Rome\nBob,Oslo",
		"descriptions of the columns": "Series,Bills,Bonds <title\nUnit:,Percent,Percent <title\nMultiplier:,1,1 <title\nPeriod,B1,B2\n2026-03-02,0.38,1.5",
		"descriptions above months":   "Series,Bills,Bonds <title\nUnit:,Percent,Percent <title\nMultiplier:,1,1 <title\nPeriod,B1,B2\n2026-03,0.38,1.5",
		"descriptions with gaps": "Title,Prices\nCode,L55O <units\nPrefix, <units\nUnit,% <units\nReleased,17-08-2026 <units\nNotes, <units\n" +
			"2025,5.7\n2025 Q1,5.1\n2025 JAN,4.9",
		"descriptions beside flags": ";Rate;Flags\n;Euros in dollars; <units\nDecimals;4; <units\nUnit;USD; <units\nUpdated;2026-03-09 16:01; <units\n" +
			"2026-03-01;.;No value\n2026-03-02;1,0900;",
		"descriptions above codes for months": ",Oil,Gas\nUnit,barrel,therm <units\nCount,2,2 <units\nCode,OIL,GAS <units\n2026M01,1.5,2\n2026M02,1.6,3",
		"markers in brackets on top":          "area,a,b\nEast,(NA),(null)\nWest,1,2\nNorth,3,5",
		"events without a day":                "day,what,n\nPlanned,party,\nSomeday,trip,\n2026-03-01,rent,700\n2026-03-02,tea,2",
		"a source right below":                "what,a,b,c\nCash,-,4,-\nDebt,5,-,1\nStaff,7,8,2\nSource: us,Ask first,, <heading or note",
		"a trial balance": "firm,account,name,currency,n\n30,101,Cash,INR,70.25\n30,102,Loan,INR,-50\n30,103,Equity,INR,-20.26\n" +
			"30,,,INR,0 <total",
		"a zero below rows that do not cancel": "firm,account,name,currency,n\n30,101,Cash,INR,70.25\n30,102,Loan,INR,-50\n30,103,Equity,INR,-20\n" +
			"30,,,INR,0",
		"a form": "field,entry\nName:,Ann\nCity:,Rome\nPets,cat\nAge,30",
		"a wide line in a title": "Made on Monday,,,,, <title\nAccount,Current,Balance,CHF 75.38 <title\nIBAN,CH16 1373,BIC,CRES <title\n" +
			"day,text,out,in,due,balance\n2026-03-01,a,5,,2026-03-01,70\n2026-03-02,b,6,,2026-03-02,64\nColumn total,,11,,, <total",
		"several details in a line": "Made:,2026-03-09,,,, <title\nFrom:,2026-03-01 (00:00),Least:,,Most:, <title\n" +
			"To:,2026-03-08 (23:59),Shop:,,, <title\nday,time,kind,n,fee,shop\n2026-03-02,11:38,Sale,4.93,0.07,a",
		"labels as names":     "Name:,City:,Age:\nAnn,Rome,30\nBob,Oslo,40",
		"a caption below":     "period,day,n\nOpen,2026-03-01,1\nOpen,2026-03-02,2\nDisclaimer:,, <heading or note\nNo warranty,, <heading or note",
		"a form's last entry": "field,old,new\nName:,Ann,Anna\nCity:,Rome,Oslo\nPets:,,",
		"a bottom line": "line,Jan,Feb,Mar,Rate\nEast,2179,3459,4068,3\nWest,1254,1237,3802,5\nNorth,1184,1111,8440,2\n" +
			"Operating result,4616,5807,16309,4 <doubtful",
		"groups with counts": "no,who,day,n\nAnn (2),,,30 <total\nR1,a,2026-01-02,10\nR2,b,2026-01-03,20\nBo (1),,,7 <total\nR3,c,2026-01-04,7",
		"groups in groups": "no,who,n\nEast (3),,37 <total\n    Ann (2),,30 <total\nR1,a,10\nR2,b,20\n    Bo (1),,7 <total\nR3,c,7\n" +
			"West (1),,0 <total\n    Cy (1),,0 <total\nR4,d,0",
		"groups without amounts":        "name,city,team\nItaly (2),, <heading or note\nAnn,Rome,Red\nBo,Bari,Red\nNorway (1),, <heading or note\nCy,Oslo,Blue",
		"groups of rows with gaps":      "no,who,n\nAnn (3),,35 <total\nR1,a,10\nR2,,20\nR3,,5\nBo (1),,7 <total\nR4,,7",
		"groups of names and amounts":   "item,n\nFruit (2),30 <total\nPear,10\nPlum,20\nNuts (1),7 <total\nPecan,7",
		"groups of many rows":           "no,who,n\nAnn (2500),,5000 <total\n" + strings.Repeat("R1,a,2\n", 2500) + "Bo (1),,7 <total\nR3,c,7",
		"a pivot table in outline form": "area,item,n\nEast,,30.75 <total\n,Pear,10.25\n,Plum,20.50\nWest,,7 <total\n,Pear,7\nGrand Total,,37.75 <total",
		"groups named for years":        "no,who,n\n2025 (2),,30 <total\nR1,a,10\nR2,b,20\n2026 (1),,7 <total\nR3,c,7",
		"an outline of two levels": "area,town,item,n\nEast,,,37 <total\n,Rome,,30 <total\n,,Pear,10\n,,Plum,20\n,Bari,,7 <total\n,,Pear,7\n" +
			"West,,,4 <total\n,Oslo,,4 <total\n,,Plum,4",
		"rows that leave out a repeated name": "area,item,n\nEast,Kale,30\n,Pear,10\n,Plum,20\nWest,Pear,7",
		"a name with a number":                "item,kind,n\nPears (2),,30\nPlum,fruit,10\nLeek,greens,25\nKale,greens,4",
		"names with years":                    "film,kind,n\nUp (2009),,8\n" + strings.Repeat("Heat (1995),crime,7\n", 2005) + "Big (1988),,6",
		"a first row with a gap":              "item,kind,n\nPear,,30\nPlum,fruit,10\nLeek,greens,20\nKale,,4",
		"pages of one day":                    "Sales 2026-03-01 10:59 page 1 <title\nid,n\n1,10\n\nSales 2026-03-01 11:00 page 2 <heading or note\nid,n <repeated header\n2,20",
		"joined days":                         "# Day 20260301 <title\nday,n\n2026-03-01,10\n\n# Day 20260302 <heading or note\nday,n <repeated header\n2026-03-02,20",
		"a large last row":                    "line,Jan,Feb,Mar\nEast,2179,3459,4068\nWest,1254,1237,3802\nNorth,3433,4696,9440",
		"details on top":                      "Account:,123 <title\nFrom:,2026-03-01 <title\nday,n\n2026-03-02,5",
	} {
		var lines, want []string
		for i, line := range strings.Split(text, "\n") {
			line, role, _ := strings.Cut(line, " <")
			lines = append(lines, line)
			if role != "" {
				want = append(want, fmt.Sprint(i+1, " ", role))
			}
		}
		rows, result, err := readAfter(strings.Join(lines, "\n")+"\n", options, decode.Mark{})
		var got []string
		if roles := result.NotData.Roles; len(roles) > 0 && roles[0].Role == decode.Title {
			for i := range roles[0].Lines {
				got = append(got, fmt.Sprint(i+1, " title"))
			}
		}
		for row := range strings.SplitSeq(rows, "|") {
			place, _, _ := strings.Cut(row, " ")
			if _, role, ok := strings.Cut(row, decode.NotDataFault); ok {
				got = append(got, place+" "+role)
			} else if strings.Contains(row, " ! ") {
				got = append(got, place+" bad")
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestASecondTableIsNeverStacked(t *testing.T) {
	const first, stop = "shop,n\na,10\nb,20\n", "error: it has 2 tables: set table to one of 1 (line "
	check(t, decode.CSV, []example{
		{name: "as wide", text: first + "\nitem,price\nx,5\n", want: stop + "1, 2 rows), 2 (line 5, 1 row)"},
		{name: "wider", text: first + "\nitem,size,price\nx,L,5\ny,S,6\n", want: stop},
		{name: "straight after", text: first + "shop,cost\na,5\n", want: stop},
		{name: "in another order", text: first + "n,shop\n5,a\n", want: stop},
		{name: "under another title", text: "Budget\n" + first + "\nActual\n" + first, want: stop},
		{name: "for another period", text: "# From 20260301\n# Shops\n" + first + "\n# From 20260201\n# Shops\n" + first, want: stop},
		{name: "for a period between others", options: decode.Options{Table: 2},
			want: "8 shop=a n=10|9 shop=b n=20|11 ! not data: heading or note",
			text: "Sales of 2 May 2026\n" + first + "\nSales of 1 May 2026\n" + first + "\nSales of 2 May 2026\n" + first},
		{name: "only text", text: "name,city\nAnn,Rome\n\nname,team\nAnn,Red\n", want: stop},
		{name: "narrow and straight after", text: first + "item,units\nx,5\n", want: stop},
		{name: "only text, with other names", text: "name,city\nAnn,Rome\n\nteam,role\nRed,lead\n", want: stop},
		{name: "only text, in the header's case", text: "name,city\nAnn,Rome\n\nteam,lead\nRed,Cy\n", want: stop},
		{name: "only text, under addresses", text: "Who,At\nAnn,a@x.org\nBob,b@x.org\n\nTeam,Lead\nRed,Cy\n", want: stop},
		{name: "text under values", text: "item,n,each\na,1,2.5\nb,2,3.5\nmaker,town,boss\nAcme,Rome,Ann\nBolt,Oslo,Bob\n", want: stop},
		{name: "of one row", text: "day,n\n0,1\n1,5\n\n# Lands\nland,users\nIN,3\n\n# The end\n", want: stop},
		{name: "empty", text: "# Day 1\nad,views\n\n# Day 1\nitem,sold\n", want: stop + "2, 0 rows), 2 (line 5, 0 rows)"},
		{name: "empty and last", text: "# Day 1\n" + first + "\n# Day 1\nitem,sold\n", want: stop + "2, 2 rows), 2 (line 7, 0 rows)"},
		{name: "under details", options: decode.Options{Table: 2},
			text: "Statement,,,\nBookings,,,\nAccount,Current,Balance,CHF 9.50,\nIBAN,CH16 1373,BIC,CRES,\nEntries of March,,\n" +
				"Tag,Text,Soll,Haben,Saldo\n2026-03-01,a,5,,70\n2026-03-02,b,,2,72\n",
			want: "7 Tag=2026-03-01 Text=a Soll=5 Saldo=70|8 Tag=2026-03-02 Text=b Haben=2 Saldo=72"},
		{name: "a comment above text", text: "# Staff\nname,city\n\n# In Italy\nAnn,Rome\n", want: "4 ! not data: heading or note|5 name=Ann city=Rome"},
		{name: "under amounts with a code", text: "what,sum\nIn,5 PLN\nOut,7 PLN\n\nCoins,\nsales,gain\nGross,8\nNet,6\n", want: stop},
		{name: "under a padded header", text: "Who,City,,\nAnn,Rome,,\n\nPayments,,,\nDay,What,In,Out\n2026-03-01,a,5,\n2026-03-02,b,6,\n",
			want: stop + "1, 1 row), 2 (line 5, 2 rows)", options: expecting("who", "city")},
		{name: "stacked on request", text: "Shop A\nid,n\n1,5\nShop B\nid,n\n2,6\n", options: decode.Options{StackTables: true},
			want: "3 id=1 n=5|4 ! not data: heading or note|5 ! not data: repeated header|6 id=2 n=6"},
		{name: "the first", text: first + "\nitem,price\nx,5\n", want: "2 shop=a n=10|3 shop=b n=20",
			options: decode.Options{Table: 1}},
		{name: "the second", text: first + "\nitem,price\nx,5\n", want: "6 item=x price=5", options: decode.Options{Table: 2}},
		{name: "the third", text: first, want: "error: it has no table 3, only 1 table", options: decode.Options{Table: 3}},
		{name: "all rows", text: "a,b\nx,1\n\nTotal,1\na,c\n", want: "2 a=x b=1|4 a=Total b=1|5 a=a b=c",
			options: decode.Options{AllRows: true}},
	})
}

func TestListsWithTitlesForHeaders(t *testing.T) {
	top := "Category: All\n\nTOP\n" + "shoes,100\n" + strings.Repeat("red shoes,70\n", 10)
	rising := top + "\nRISING\nboots,Breakout\nclogs,+250%\n"
	check(t, decode.CSV, []example{
		{name: "unset", text: rising, want: "error: it has 2 tables: set table to one of 1 (line 4"},
		{name: "the first", text: rising, want: "error: line 4 holds values", options: decode.Options{Table: 1}},
		{name: "the second", text: rising, want: "error: line 17 follows a table without a header", options: decode.Options{Table: 2}},
		{name: "the second, without a header", text: rising, options: decode.Options{Table: 2, NoHeader: true},
			want: "17 column_1=boots column_2=Breakout|18 column_1=clogs column_2=+250%"},
		{name: "percentages", text: top + "\nRISING\nclogs,+250%\n", want: "error: it has 2 tables", options: decode.Options{NoHeader: true}},
		{name: "sections of one list", text: "a,1\nb,2\n\nMore\nc,5\n", options: decode.Options{NoHeader: true},
			want: "1 column_1=a column_2=1|2 column_1=b column_2=2|4 ! not data: heading or note|5 column_1=c column_2=5"},
	})
	_, result, err := readAfter(rising, decode.Options{Format: decode.CSV, Table: 1, NoHeader: true}, decode.Mark{})
	if got := result.NotData.String(); !strings.Contains(got, "other table (2 lines, from 17)") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAListOfSeriesIsATableOfItsOwn(t *testing.T) {
	const top, usd = "SERIES\nid,label,description\n", "FXUSD,USD/CAD,US dollar\n"
	const one = top + usd + "\nOBSERVATIONS\ndate,FXUSD\n2026-03-01,1.5\n2026-03-02,1.6\n"
	const two = top + usd + "FXEUR,EUR/CAD,Euro\n\nOBSERVATIONS\ndate,FXUSD,FXEUR\n2026-03-01,1.5,2.5\n2026-03-02,1.6,2.6\n"
	second := decode.Options{Table: 2}
	check(t, decode.CSV, []example{
		{name: "unset", text: one, want: "error: it has 2 tables"},
		{name: "one series", text: one, options: second, want: "7 date=2026-03-01 FXUSD=1.5|8 date=2026-03-02 FXUSD=1.6"},
		{name: "two series", text: two, options: second,
			want: "8 date=2026-03-01 FXUSD=1.5 FXEUR=2.5|9 date=2026-03-02 FXUSD=1.6 FXEUR=2.6"},
	})
}

func TestTablesSideBySide(t *testing.T) {
	const top, stop = "who,n,,month,m\na,1,,May,5\nb,2,,June,6\n", `error: line 1 heads two tables side by side, from "who" and from "month"`
	const rows, longer = "2 who=a n=1 month=May m=5|3 who=b n=2 month=June m=6", top + "c,3,,,\nd,4,,,\n"
	check(t, decode.CSV, []example{
		{name: "the right is longer", text: top + ",,,July,7\n,,,August,8\n", want: stop},
		{name: "the left is longer", text: longer, want: stop},
		{name: "both are wanted", text: longer, want: stop, options: expecting("who", "n", "month", "m")},
		{name: "only the longer is wanted", text: longer, want: rows + "|4 who=c n=3|5 who=d n=4", options: expecting("who", "n")},
		{name: "they are one", text: longer, want: rows + "|4 who=c n=3|5 who=d n=4", options: decode.Options{AllRows: true}},
		{name: "an empty column", text: top, want: rows},
		{name: "some rows lack a side", text: longer + "e,5,,July,7\n", want: rows + "|4 who=c n=3|5 who=d n=4|6 who=e n=5 month=July m=7"},
	})
}

func TestAnotherTableAddsNoColumn(t *testing.T) {
	const text = "day,n,\n2026-03-01,5,\n2026-03-02,6,\n\nday,what,cost\n2026-03-01,a,7\n"
	got, _, err := readCells(text, decode.Options{Format: decode.CSV, Table: 1})
	if err != nil || !slices.Equal(got.fields, []string{"day", "n"}) {
		t.Errorf("got %q, %v", got.fields, err)
	}
}

// The sums come from a second pass, which must count lines as the first does.
func TestTotalsFarDownAFile(t *testing.T) {
	text := "\"a stray quote\nshop,n\n" + strings.Repeat("\"two\nlines\",3\n", 50_000) + "Total,7\nTotal,150007\n"
	rows, result, err := readAfter(zipped(text), decode.Options{Format: decode.CSV, SkipRows: 1}, decode.Mark{})
	if !strings.HasSuffix(rows, "|100003 shop=Total n=7|100004 ! not data: total") || result.Rows != 50_001 {
		t.Errorf("%d rows, %v, %v", result.Rows, result.NotData, err)
	}
}

func TestFormsOfDelimitedText(t *testing.T) {
	escaped := decode.Options{Escape: decode.Backslash}
	check(t, decode.CSV, []example{
		{name: "escapes", text: "a,b\n\"3\\\" \\\\\",\\N\nx\\,y\\\nz,\"\\N\"\r\n\"\",\\t\\d\r\n", options: escaped,
			want: "2 a=3\" \\|3 a=x,y\nz b=\\N|5 a= b=\t\\d"},
		{name: "no escapes", text: "a,b\n\"C:\\\",\\N\n", want: `2 a=C:\ b=\N`},
		{name: "short rows", text: "a,b,c\n1,2\n1,2,3\n1,2,3,4\n", options: decode.Options{ShortRows: true},
			want: "2 a=1 b=2|3 a=1 b=2 c=3|4 a=1 b=2 c=3 ! it has 4 fields, and the header has 3"},
		{name: "tabs as padding", text: "a\t,b\t\n\t\"1,5\"\t\t,x\n", want: "2 a=1,5 b=x"},
		{name: "text for Excel", text: "a,b,c\n=\"007\",\"=\"\"1,2\"\"\",=\"x\"&A1\n", want: `2 a=007 b=1,2 c=="x"&A1`},
		{name: "commas in a first field", text: "a,b,c\td\nx,y,z\t1\n", want: "2 a,b,c=x,y,z d=1"},
		{name: "lists in a field", text: "id;sizes\n1;3,4,5\n2;6,7,8\n", want: "2 id=1 sizes=3,4,5|3 id=2 sizes=6,7,8"},
	})
}

func TestPeriodsBelowTheirSharedName(t *testing.T) {
	const text = "Area,Men,,Women,\n,2025,2026,2025,2026\nEast,1,2,3,4\n"
	const joined = "Area=East Men 2025=1 Men 2026=2 Women 2025=3 Women 2026=4"
	check(t, decode.CSV, []example{
		{name: "on top", text: text, want: "3 " + joined},
		{name: "under a title", text: "People by area,,,,\n" + text, want: "4 " + joined},
		{name: "declared", text: text, want: "3 " + joined, options: expecting("area", "men2025", "men2026", "women2025", "women2026")},
		{name: "repeated", text: ";Day;Day\n;31.12.2025;31.12.2026\nEast;1;2\n", want: "3 column_1=East Day 31.12.2025=1 Day 31.12.2026=2"},
		{name: "numbered", text: "Area,Goal,Week,,\n,,1,2,3\nEast,9,4,7,5\n", want: "3 Area=East Goal=9 Week 1=4 Week 2=7 Week 3=5"},
		{name: "not in a sum", text: "Area,Men,\n,2025,2026\nEast,11,12\nWest,21,22\n,32,34\n",
			want: "3 Area=East Men 2025=11 Men 2026=12|4 Area=West Men 2025=21 Men 2026=22|5 ! not data: total"},
		{name: "a row without a name", text: "who,from,to\n,2025,2026\nAnn,1,2\n", want: "2 from=2025 to=2026|3 who=Ann from=1 to=2"},
		{name: "declared by the upper line", text: "Area,Men,Men\n,2025,2026\nEast,1,2\n", options: expecting("area", "men", "men2"),
			want: "2 Men=2025 Men_2=2026|3 Area=East Men=1 Men_2=2"},
	})
}

func TestANameMergedOverTwoLines(t *testing.T) {
	const years = "Area,Men,\nArea,2025,2026\nEast,11,12\nWest,21,22\nTotal,32,34\n"
	const named = "Area,2025,\nArea,Units,Value\nEast,1,2\n"
	check(t, decode.CSV, []example{
		{name: "years", text: years,
			want: "3 Area=East Men 2025=11 Men 2026=12|4 Area=West Men 2025=21 Men 2026=22|5 ! not data: total"},
		{name: "months by number", text: ",Area,Goal,2025,,\n,Area,Goal,1,2,3\n,East,9,4,7,5\n",
			want: "3 Area=East Goal=9 2025 1=4 2025 2=7 2025 3=5"},
		{name: "names", text: named, want: "3 Area=East 2025 Units=1 2025 Value=2"},
		{name: "declared by the lower line", text: named, options: expecting("area", "units", "value"), want: "3 Area=East Units=1 Value=2"},
		{name: "a row that starts with the name", text: "Area,Men,\nArea,7,9\nEast,1,2\n",
			want: "2 Area=Area Men=7 column_3=9|3 Area=East Men=1 column_3=2"},
	})
}

func TestGroupsAboveNamesThatRepeat(t *testing.T) {
	const text = ",Salary,,Hourly,\nJob,Min,Max,Min,Max\nClerk,1,2,3,4\n"
	check(t, decode.CSV, []example{
		{name: "on top", text: text, want: "3 Job=Clerk Salary Min=1 Salary Max=2 Hourly Min=3 Hourly Max=4"},
		{name: "declared by the lower line", text: text, options: expecting("job", "min", "max", "min2", "max2"),
			want: "3 Job=Clerk Min=1 Max=2 Min_2=3 Max_2=4"},
		{name: "wide, under a title", text: "Profit and loss,,,,,\n,,North,South,East,West\nAccount,Code,Total,Total,Total,Total\nRent,7,1,2,3,4\n",
			want: "4 Account=Rent Code=7 North Total=1 South Total=2 East Total=3 West Total=4"},
		{name: "a title in two cells", text: ",Printed by Ann,,,Page one\nJob,Min,Max,Min,Grade\nClerk,1,2,3,4\n",
			want: "3 Job=Clerk Min=1 Max=2 Min_2=3 Grade=4"},
		{name: "a row of text", text: ",,a,b\nx,y,no,no\nv,w,yes,no\n", want: "2 column_1=x column_2=y a=no b=no|3 column_1=v column_2=w a=yes b=no"},
	})
}

func TestAHeaderThatRepeatsItselfGoesOn(t *testing.T) {
	const (
		flagged = "O,M,M,O\ncode,item,n,tax\n7,pen,1,2\n8,ink,5,6\n"
		tall    = ",,area,area,area\n,,A,B,C\n,,North,South,East\nNo,What,,,\n0,all,,,\n1,tax,2,3,4\n2,fee,5,6,8\n"
		rows    = "5 No=0 What=all|6 No=1 What=tax North=2 South=3 East=4|7 No=2 What=fee North=5 South=6 East=8"
	)
	check(t, decode.CSV, []example{
		{name: "the lower line is enough", text: flagged, want: "3 code=7 item=pen n=1 tax=2|4 code=8 item=ink n=5 tax=6"},
		{name: "both are needed", text: "O,M,M,O\ncode,item,n,n\n7,pen,1,2\n", want: "3 code=7 M item=pen M n=1 O n=2"},
		{name: "declared by the upper line", text: flagged, options: expecting("o", "m", "m2", "o2"),
			want: "2 ! not data: units|3 O=7 M=pen M_2=1 O_2=2|4 O=8 M=ink M_2=5 O_2=6"},
		{name: "four lines", text: tall, want: rows},
		{name: "four lines, declared", text: tall, want: rows, options: expecting("no", "what", "north", "south", "east")},
		{name: "a row of text", text: "a,a,b,b\nw,x,y,\nw,x,z,1\n", want: "2 a=w a_2=x b=y|3 a=w a_2=x b=z b_2=1"},
	})
}

func TestAMissingHeaderIsNoticed(t *testing.T) {
	const stop = "error: line 1 holds values like those of the rows: set header: false"
	const wide = " ! it has 2 fields, and the header has 1; if that header is a title, set skip_rows, and header: false if no names follow it"
	check(t, decode.CSV, []example{
		{name: "a statement", text: "2026-03-01,a,10.00,\n2026-03-02,b,,20.00\n2026-03-03,c,30.00,\n", want: stop},
		{name: "under a title", text: "My statement\n2026-03-01,a,10\n2026-03-02,b,20\n", want: "error: line 2 holds values"},
		{name: "years", text: "Ann,1990\nBob,1985\n", want: stop},
		{name: "one line", text: "2026-03-14,coffee,4.50\n", want: stop},
		{name: "an empty table", text: "item,2025,2026-01-31\n"},
		{name: "numbered columns", text: "team,0,1,2\nHawks,5,3,8\n", want: "2 team=Hawks 0=5 1=3 2=8"},
		{name: "years as names", text: "country,2021,2022\nPeru,1990,2010\n", want: "2 country=Peru 2021=1990 2022=2010"},
		{name: "dates as names", text: "item,2026-01-31\nnails,5\n", want: "2 item=nails 2026-01-31=5"},
		{name: "amounts as names", text: "nm,0.5\na,7\n", want: "2 nm=a 0.5=7", options: decode.Options{HasHeader: true}},
		{name: "doubtful lines are skipped", text: "a,5\nb,7\n", want: stop, options: decode.Options{DoubtfulLines: decode.SkipDoubtful}},
		{name: "a title of one field", text: "Top\nweb site,9\nshop,5\n\nNew\nblog,Breakout\n", options: decode.Options{AllRows: true},
			want: "2 Top=web site" + wide + "|3 Top=shop" + wide + "|5 Top=New|6 Top=blog ! it has 2 fields, and the header has 1"},
		{name: "expected names", text: "nm,0.5\na,7\n", want: "2 nm=a 0.5=7", options: decode.Options{Expected: map[string]bool{"nm": true}}},
	})
}

func TestADoubtfulLineNeedsAnOption(t *testing.T) {
	const text = "page,n\na,9\nb,5\nc,2\n,90\n"
	check(t, decode.CSV, []example{
		{name: "unset", text: text, want: "error: line 5 may be a row or a total: set doubtful_lines"},
		{name: "kept", text: text, want: "2 page=a n=9|3 page=b n=5|4 page=c n=2|5 n=90", options: decode.Options{DoubtfulLines: decode.KeepDoubtful}},
	})
	_, earlier, _ := readAfter(text, decode.Options{Format: decode.CSV, AllRows: true}, decode.Mark{})
	if rows, _, err := readAfter(text, decode.Options{Format: decode.CSV}, earlier.Mark); rows != "" || err != nil {
		t.Errorf("a line that was taken before gives %q, %v", rows, err)
	}
}

func TestSuggestedOptions(t *testing.T) {
	for text, want := range map[string]decode.Suggested{
		"a,b,c\nx,1\ny,2,r\nz,3\n":        {ShortRows: true},
		"a,b,c\nx,1,r\ny,2,r\nz,3\n":      {},
		"a,b,c\nx,1\ny,2,\nz,3\n":         {},
		"a,b,c\nx,1,r\ny,2,r\n3,r\n4,r\n": {},
		"a,b\n\"3\\\" wide\",\\N\n":       {Backslashes: true},
		"a,b\n\"C:\\\",\"D:\\work\"\n":    {},
	} {
		if _, result, err := readAfter(text, decode.Options{Format: decode.CSV}, decode.Mark{}); result.Suggested != want {
			t.Errorf("%q: got %+v (%v), want %+v", text, result.Suggested, err, want)
		}
	}
}

func TestRepliesWithArraysOfAnyName(t *testing.T) {
	check(t, decode.JSON, []example{
		{name: "paged", text: `{"startAt":0,"total":9,"issues":[{"a":1},{"a":2}]}`, want: "1 a=1|2 a=2"},
		{name: "counted", text: `{"count":2,"users":[{"a":1},{"a":2}]}`, want: "1 a=1|2 a=2"},
		{name: "an order", text: `{"total":9,"lines":[{"a":1}]}`, want: `1 total=9 lines=[{"a":1}]`},
		{name: "page views", text: "{\"page\":1,\"hits\":[{}]}\n{\"page\":2}", want: "1 page=1 hits=[{}]|2 page=2"},
	})
	long := `{"version":1,"users":[` + strings.Repeat(`{"a":1},`, 100_000) + `{}],"shop":{"orders":[{"b":2}]}}`
	_, err := new(decode.Decoder).Arrays(strings.NewReader(long), "")
	if optionErr, ok := errors.AsType[*decode.OptionError](err); !ok || fmt.Sprint(optionErr.Choices) != "[users shop.orders]" {
		t.Errorf("a long document's arrays: %v", err)
	}
}
